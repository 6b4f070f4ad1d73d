# OLD: model_registry.NoModels, and Controller.for_page
from playground.inspector.controller import Controller
from playground.inspector.model_registry import NoModels

ReplayController = Controller.for_page
__all__ = ["NoModels", "ReplayController"]
