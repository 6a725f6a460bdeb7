"""English words that say nothing about a topic, as `terms.words` splits them."""

_WORDS = """
a about after again all also am an and any are aren as at be because been before being both but by
can cannot could couldn d did didn do does doesn doing don done during each for from had hadn has
hasn have haven having he her here hers herself him himself his how i if in into is isn it its
itself just ll m me might more most much must my myself no nor not of on once only onto or other
our ours ourselves over own please re s same shall she should shouldn so some such t than that the
their theirs them themselves then there these they this those through to too until us ve very was
wasn we were weren what when where whether which while who whom whose why will with won would
wouldn you your yours yourself
"""
STOPWORDS = frozenset(_WORDS.split())
