from .errors import InputError, PartgraphError
from .jobs.batch import run
from .jobs.demonstration import demo
from .jobs.detecting import detect
from .jobs.exporting import export
from .jobs.marks import Mark
from .jobs.mining import mine
from .jobs.mining_evaluation import evaluate_mining
from .jobs.recognition import Index, Recognition, Recognitions, View, index, load_index, recognize
from .jobs.recognition_evaluation import evaluate_recognition
from .jobs.upkeep import clean, status
from .results import Detector, ImageResult, Result, load_model

__all__ = [
    "Detector",
    "ImageResult",
    "Index",
    "InputError",
    "Mark",
    "PartgraphError",
    "Recognition",
    "Recognitions",
    "Result",
    "View",
    "clean",
    "demo",
    "detect",
    "evaluate_mining",
    "evaluate_recognition",
    "export",
    "index",
    "load_index",
    "load_model",
    "mine",
    "recognize",
    "run",
    "status",
]
