"""How participants' parameters vary around the group's.

`theta` is shaped parameter x participant. `group` is a vector: every parameter's mean, then every
parameter's spread, and then any correlations. Samplers see either population as a *whitener*: a
lower-triangular matrix whose row j, applied to (1, theta), gives parameter j's z-score.
"""
