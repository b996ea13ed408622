"""Costs other than a kernel's own speed. Each function measures one, and yields its figures."""

from .elements import element_access
from .launch import launch
from .scaling import scaling_in_elements, scaling_in_statements
from .setting import Setting
from .start import first_call, import_time, short_script
from .upload import upload

__all__ = ["OVERHEADS", "Setting"]

OVERHEADS = {
    "launch": launch,
    "first-call": first_call,
    "short-script": short_script,
    "import": import_time,
    "scaling-elements": scaling_in_elements,
    "scaling-statements": scaling_in_statements,
    "upload": upload,
    "element-access": element_access,
}
