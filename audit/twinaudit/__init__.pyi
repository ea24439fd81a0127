from .errors import InputError as InputError
from .programs.audit import audit_programs as audit_programs
from .programs.report import ProgramAudit as ProgramAudit

__version__: str
