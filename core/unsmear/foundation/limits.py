"""The largest inputs accepted. Each lies well above what laboratories bring."""

MAX_CHANNELS = 131_072
MAX_BINS = 10_000
MAX_RESPONSE_CELLS = 50_000_000
MAX_EVENT_VALUES = 50_000_000  # events × dimensions, in one list
MAX_DIMENSIONS = 6
MAX_INPUTS = 64
MAX_VARIATIONS = 500
MAX_UNCERTAIN_BINS = 2_000  # of a start spectrum that states its uncertainty
MAX_CORRELATED_CHANNELS = 500  # of a measurement that states a covariance
MAX_REPEATS = 100
MAX_BACKGROUNDS = 32
MAX_DENSE_BINS = 2_000  # for methods and results that hold a matrix of bins × bins
MAX_SPLINES = 2_000
MAX_ITERATIONS = 1_000_000
MAX_REPLICATES = 100_000
MAX_REPLICATE_CELLS = 50_000_000  # replicates × bins
MAX_GRID = 200  # candidates along one axis of a scan
MAX_CURVES = 32
MAX_ENERGY_GROUPS = 64
MAX_LABELS = 64
MAX_CHOICES = 20_000  # a few for each file of an upload
MAX_NAME_LENGTH = 128
MAX_TEXT_LENGTH = 1_024

# Squares and products of inputs must stay inside double precision.
MAX_MAGNITUDE = 1e40
MIN_MAGNITUDE = 1e-40
# NumPy draws no Poisson number above 9.2e18.
MAX_COUNTS = 1e18

# Above this many, channels are slices of one pulse-height axis, not separate counters.
MAX_FEW_CHANNELS = 32
# A result lists the readings of up to this many separate counters, and else their sum.
MAX_LISTED_READINGS = 200
# A result's JSON holds the correlation matrix up to this many bins.
MAX_INLINE_CORRELATION = 200
