"""A faster way through the paper's LBA, for models in which only the drift varies over trials.

It gives the same likelihood as `fit.accumulators.kernel`, several times as fast.
"""
