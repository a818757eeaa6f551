"""Everyday English: the words that say nothing about a subject."""

from __future__ import annotations

from ..words import stem, words

_GRAMMAR = """a about above across after again against all also am among an and any anyone are around as at
be because been before being below between both but by can could d did do does doing done down during each
either else ever every for from further get gets getting got had has have having he her here hers him his
how i if in inside into is it its just let ll m many may me might more most much must my neither no nor not
now of off on once one ones only onto or other our ours out over own per re s same shall she should since so
some somebody someone such t than that the their theirs them then there these they this those through to too
under until up upon us ve very via was we were what whatever when where whether which while who whom whose
why will with within without would yet you your"""

_ASKING = """according altogether answer apply approximately ask based calculate combined compute consider
count data dataset dd decimal describe determine different digit distinct exactly exclude explain fewest
file find first five format four give go highest include inclusive keep know largest last least leave list
look lowest mm nearest need number overall percent percentage place please put report respond round say said
see seven show six smallest suppose take tell three total two use using want whole yyyy"""

GRAMMAR = frozenset(_GRAMMAR.split())
"""As they are spelled."""
ASKING = frozenset(map(stem, _ASKING.split()))
"""Stems that more often shape a question than name its subject."""
MONTHS = words("january february march april may june july august september october november december")
