"""`--agreement`: a small classifier, the proxy, labels the easy items, and the model the rest."""
