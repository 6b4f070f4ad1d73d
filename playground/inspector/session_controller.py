# OLD: Controller.for_session
from playground.inspector.controller import Controller

SessionController = Controller.for_session
