"""Decision models. Each is one file, which declares an `Accumulator` for the table below."""

from fit.accumulators.ddm import DDM
from fit.accumulators.lba import LBA
from fit.accumulators.lnr import LNR
from fit.accumulators.rdm import RDM

ACCUMULATORS = {"lba": LBA, "rdm": RDM, "lnr": LNR, "ddm": DDM}
