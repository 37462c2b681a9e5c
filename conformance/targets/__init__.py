"""Where cases run. A target is one class in one file, which both the executor and the judge load.

So these modules keep to Python 3.9, and import torch only inside the functions that need it.
"""
