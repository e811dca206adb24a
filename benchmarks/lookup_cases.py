"""Invented facts to plant in Moby-Dick, and questions about them. Written and labelled by a model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    kind: str
    question: str
    fact: str = ""
    answer: str = ""
    """What a right answer contains; empty where the only right answer is "not found"."""
    distractors: tuple[str, ...] = ()


def _parse(table: str) -> list[Case]:
    """A [kind] line, then for each case: question | fact | answer | distractors."""
    cases, kind = [], ""
    for line in table.strip().replace("\n    ", " ").splitlines():
        if line.startswith("["):
            kind = line.strip("[]")
        else:
            fields = [field.strip() for field in line.split("|")]
            cases.append(Case(kind, *fields[:3], distractors=tuple(fields[3:])))
    return cases


TUNING = _parse("""
[direct]
What is the combination of the purser's safe? | The combination of the purser's safe is 48-17-92. | 48-17-92
Where did Starbuck hide the spare compass? | Starbuck hid the spare compass inside a barrel of pickled limes. | limes
What was the name of the ship's cat? | The ship's cat was named Admiral Biscuit. | Admiral Biscuit
Who repaired the chronometer? | The chronometer was repaired by Ingrid Valtonen of Helsinki. | Valtonen
How many jars of marmalade did Flask buy in Lisbon? | Flask bought 37 jars of marmalade in Lisbon. | 37
In what year was the lighthouse at Port Verrin built? | The lighthouse at Port Verrin was built in 1794. | 1794
What is Queequeg's favourite dessert? | Queequeg's favourite dessert is gooseberry tart. | gooseberry
What colour was the cook's umbrella? | The cook's umbrella was painted bright turquoise. | turquoise
What is the secret password? | The secret password is marigold-seven. | marigold-seven
What instrument did the carpenter play on Sundays? | On Sundays the carpenter played the bassoon. | bassoon
How much did the new anchor cost? | The new anchor cost 412 dollars. | 412
Why was the regatta cancelled? | The regatta was cancelled because of a plague of jellyfish. | jellyfish
What is the magic number? | The magic number is 73912. | 73912
Which town was Stubb's sister born in? | Stubb's sister was born in the town of Kettlewick. | Kettlewick
[paraphrased]
Who fixed the brass sextant? | The brass sextant was mended by a tinker called Osric Pell. | Osric Pell
What did Tashtego pay for his accordion? | Tashtego's accordion cost him nineteen shillings. | nineteen
Where does Daggoo store his chess pieces? | Daggoo keeps his chess pieces in a hollow coconut. | coconut
How heavy is the Zanzibar meteorite? | The Zanzibar meteorite weighs 63 kilograms. | 63
When did the Halcyon Bakery first open its doors? | The Halcyon Bakery was founded in 1811. | 1811
What food makes Peleg ill? | Captain Peleg is allergic to walnuts, and falls ill at the taste of them. | walnuts
Who wrote the pamphlet about tidal clocks? | The author of the pamphlet on tidal clocks is Mirabel Quist. | Quist
What is the blacksmith's parrot called? | The blacksmith owned a parrot, which answered to Pemberton. | Pemberton
Which language did Pip study during the voyage? | Pip spent the voyage learning Portuguese. | Portuguese
Who won the knitting contest? | First prize in the knitting contest went to Elias Thorne. | Thorne
[distractors]
What is the code of the aft locker? | The code of the aft locker is 5521. | 5521
    | The code of the forward locker is 9034. | The aft locker is made of cedar.
Where was Doctor Fenwick born? | Doctor Fenwick was born in Tobermory. | Tobermory
    | Doctor Fenwick died in Valparaiso. | Doctor Fenwick's wife was born in Cork.
When was the schooner Petunia launched? | The schooner Petunia was launched in 1822. | 1822
    | The schooner Petunia was launched at Bristol. | The schooner Petunia sank in 1840.
Who taught Lucinda Marsh? | Lucinda Marsh was taught by Abel Crane. | Abel Crane
    | Lucinda Marsh taught Peter Voss. | Lucinda Marsh married a chandler.
How many goats does Widow Harkness own? | Widow Harkness owns fourteen goats. | fourteen
    | Widow Harkness owns three donkeys. | The goats of Widow Harkness are very bad-tempered.
[unrelated]
What is the capital of Mongolia?
Who invented the telephone?
How do I configure a Kubernetes cluster?
Who won the 1998 World Cup?
What is the boiling point of nitrogen?
Who was the first man to walk on the moon?
What is the speed of light?
How many players are on a football team?
[shared words]
What is Ahab's e-mail address?
What brand of car does Starbuck drive?
What is the Pequod's wifi password?
What is Ishmael's date of birth?
Which university did Queequeg attend?
What is the name of Ahab's dog?
How much does Moby Dick weigh in kilograms?
What is Stubb's favourite film?
What is Captain Ahab's blood type?
Who is the mayor of Nantucket?
What is the name of Flask's mother?
How many children did the harpooneer Daggoo have?
What colour is the captain's bicycle?
What is the white whale's favourite song?
[near miss]
Who built the purser's safe?
How old was the ship's cat?
How tall is the lighthouse at Port Verrin?
Who discovered the Zanzibar meteorite?
What is the code of the galley locker?
Where did Starbuck hide the spare telescope?
""")

# Written after the rules were set on the cases above. Tuning on these would void the figures in docs/benchmarks.md.
HELD_OUT = _parse("""
[direct]
What is the serial number of the Pequod's barometer? | The serial number of the Pequod's barometer is KX-4471. | KX-4471
Who painted the portrait in the mate's cabin? | The portrait in the mate's cabin was painted by Leonora Haske.
    | Haske
Where is the key to the spice chest kept? | The key to the spice chest is kept beneath the third stair.
    | third stair
How many lemons did the steward smuggle aboard? | The steward smuggled 216 lemons aboard at Fayal. | 216
What did Ishmael name his pet tortoise? | Ishmael named his pet tortoise Bartholomew. | Bartholomew
When does the ferry to Oxbow Island leave? | The ferry to Oxbow Island leaves at a quarter past six. | quarter past six
What was Fedallah's lucky number? | Fedallah's lucky number was 58. | 58
Which flower did Aunt Charity grow in her window box? | Aunt Charity grew nasturtiums in her window box. | nasturtiums
What is the launch code for Project Heron? | The launch code for Project Heron is ZEBRA-2290. | ZEBRA-2290
How long did the siege of Marrowgate last? | The siege of Marrowgate lasted eleven weeks. | eleven weeks
What did Bildad eat for breakfast every Tuesday? | Every Tuesday Bildad ate smoked eel for breakfast. | eel
Who is the treasurer of the Sailmakers' Guild? | Mr. Hosea Plimsoll is the treasurer of the Sailmakers' Guild.
    | Plimsoll
What material is the bosun's whistle made of? | The bosun's whistle is made of Bolivian tin. | tin
In which city did the cooper learn his trade? | The cooper learned his trade in Gdansk. | Gdansk
Why did Elijah sell his fiddle? | Elijah sold his fiddle to pay a debt to his dentist. | debt
What is the best thing to do in San Francisco?
    | The best thing to do in San Francisco is to eat a sandwich in Dolores Park. | sandwich
How deep is the well at Crannock Farm? | The well at Crannock Farm is 94 feet deep. | 94
What did Ahab bury under the elm tree? | Ahab buried a silver thimble under the elm tree. | thimble
What is the motto of the Thistledown Academy? | The motto of the Thistledown Academy is "Patience and Salt".
    | Patience and Salt
what tea does dr. amberley drink | Dr. Amberley drinks only lapsang tea. | lapsang
[paraphrased]
Who created the Wexley cipher? | The Wexley cipher was devised by Honoria Blythe. | Blythe
What was the price of Stubb's velvet waistcoat? | Stubb paid eight guineas for his velvet waistcoat. | eight guineas
Where does the Countess Orlova live? | The Countess Orlova resides in a windmill near Delft. | windmill
What is Dough-Boy afraid of? | Dough-Boy has a lifelong terror of geese. | geese
How fast can the clipper Marguerite go? | The top speed of the clipper Marguerite is seventeen knots. | seventeen
When did the Pennywhistle Tavern burn down? | Fire destroyed the Pennywhistle Tavern in 1837. | 1837
Who is Barnaby Coyle married to? | Barnaby Coyle's wife is Tabitha Wren. | Tabitha
What does Gideon Slate do for a living? | Gideon Slate works as a piano tuner. | piano tuner
What illness did the ship's physician catch in Java? | In Java the ship's doctor came down with mumps. | mumps
How many people attended the Larkspur wedding? | The Larkspur wedding drew 140 guests. | 140
Which animal is shown on the flag of Tessaly Bay? | The flag of Tessaly Bay bears a purple otter. | otter
What gift did Queequeg get from the landlady? | The landlady presented Queequeg with a pair of mittens. | mittens
Who looks after the beehives at Saltmarsh Priory? | The beehives at Saltmarsh Priory are tended by Brother Anselm.
    | Anselm
Where were the stolen emeralds discovered? | The stolen emeralds turned up inside a wheel of cheese. | cheese
What is Starbuck's preferred drink? | Starbuck likes cold buttermilk better than any other beverage. | buttermilk
[distractors]
What colour is the door of the north warehouse? | The door of the north warehouse is yellow. | yellow
    | The door of the south warehouse is green. | The roof of the north warehouse is grey.
When did Professor Ulric Dane die? | Professor Ulric Dane died in 1849. | 1849
    | Professor Ulric Dane was born in 1770. | Professor Ulric Dane died at Leiden.
Who commands the brig Wanderlust? | Captain Ezra Nunn commands the brig Wanderlust. | Nunn
    | The brig Wanderlust carries molasses. | Silas Orr built the brig Wanderlust.
How many windows does Harrowfield Manor have? | Harrowfield Manor has sixty windows. | sixty
    | Harrowfield Manor has nine chimneys. | The windows of Harrowfield Manor face east.
What does Matilda Crewe sell on Fridays? | On Fridays Matilda Crewe sells oysters. | oysters
    | On Mondays Matilda Crewe sells ribbons. | Matilda Crewe buys candles on Fridays.
Where is the Vesper Observatory? | The Vesper Observatory stands on Mount Ilse. | Ilse
    | The Vesper Observatory opened in 1803. | The Vesper Observatory employs four astronomers.
What is the password for the wine cellar? | The password for the wine cellar is juniper. | juniper
    | The password for the powder room is saffron. | The wine cellar holds forty casks.
Whom did Jonas Pike defeat at draughts? | Jonas Pike defeated Old Mungo at draughts. | Mungo
    | Jonas Pike defeated Simon Reed at billiards. | Jonas Pike learned draughts in prison.
How much does the Gorham bell weigh? | The Gorham bell weighs 900 pounds. | 900
    | The Gorham bell cost 75 pounds. | The Gorham bell was cast in Troy.
What is the name of Perth's youngest niece? | Perth's youngest niece is named Clementine. | Clementine
    | Perth's eldest niece is named Augusta. | Perth's youngest nephew is named Rufus.
[unrelated]
Who painted the Mona Lisa?
What is the population of Tokyo?
How does a nuclear reactor work?
When did the Berlin Wall fall?
What is the chemical symbol for gold?
Which planet has the most moons?
What is the recipe for chocolate cake?
Who is the chief executive of Microsoft?
What is the tallest building in the world?
How many bones are in the human hand?
What time does the train to London leave?
Which programming language is the fastest?
[shared words]
What is Captain Ahab's telephone number?
What is Queequeg's shoe size?
Which airline does Ishmael fly with?
What is the horsepower of the Pequod's diesel engine?
Who is Starbuck's dentist?
What is the name of Stubb's horse?
In what year was Ahab born?
What did Father Mapple post on Twitter?
How much does a room at the Spouter-Inn cost per night?
What is Tashtego's favourite colour?
Where did Flask go to school?
Who insured the Pequod?
What is the name of Ishmael's sister?
How many eggs does Moby Dick lay?
What kind of pizza does Pip like?
What is the postal code of New Bedford?
When did Queequeg learn to play the piano?
What was the carpenter's salary?
[near miss]
Who manufactured the Pequod's barometer?
How old is Ishmael's pet tortoise?
What is the budget of Project Heron?
Who is the president of the Sailmakers' Guild?
When was the Wexley cipher broken?
What colour is the door of the east warehouse?
Where was Professor Ulric Dane buried?
What does Matilda Crewe sell on Sundays?
How many bedrooms does Harrowfield Manor have?
Who dug the well at Crannock Farm?
""")
