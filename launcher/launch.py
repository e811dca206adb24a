"""A script that runs the copy of rlm that it lies in, whatever other copy the interpreter has."""

import os
import sys

if __name__ == "__main__":
    root = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    sys.path[:0] = [root, os.path.join(root, "sandbox")]
    if "".join(sys.argv[1:2]).startswith("plugin-"):
        from rlm.install.plugin import main
    else:
        from rlm.__main__ import main
    main()
