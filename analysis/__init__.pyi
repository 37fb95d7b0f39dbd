from .behaviour_report import write_behaviour_report as write_behaviour_report
from .describe import Behaviour as Behaviour
from .describe import describe_behaviour as describe_behaviour
from .quality import suspect_participants as suspect_participants
