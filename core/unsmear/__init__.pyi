from .foundation.errors import InputError as InputError
from .inputs.detector import Detector as Detector
from .inputs.measurement import Measurement as Measurement
from .inputs.simulation import Simulation as Simulation
from .inputs.spectrum import Spectrum as Spectrum
from .inputs.sphere_sets import sphere_set as sphere_set
from .library import calibrate as calibrate
from .library import identify as identify
from .library import run as run
from .library import unfold as unfold
from .results.result import Result as Result
from .surveys import unfold_survey as unfold_survey

__version__: str
