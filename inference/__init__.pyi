from .collapsed import LaplaceMarginal as LaplaceMarginal
from .collapsed import build_collapsed_model as build_collapsed_model
from .evidence import log_evidence as log_evidence
from .laplace import Laplace as Laplace
from .pitch import estimate_pitch as estimate_pitch
from .result import PitchResult as PitchResult
from .result import load_result as load_result
