"""The toolbox that every rule has: text, numbers and money, dates and lists.

Every function is pure and does a bounded amount of work. Its docstring goes into most prompts, so
the set stays small.
"""

from codeguard import toolbox
from codeguard_toolboxes.core import _dates, _lists, _numbers, _text

__all__ = ["core"]

core = toolbox(
    _text.regex_search,
    _text.regex_findall,
    _text.fold_text,
    _text.phrases_in,
    _numbers.to_number,
    _numbers.numbers_in,
    _numbers.round_money,
    _dates.seconds_between,
    _dates.hours_between,
    _dates.days_between,
    _dates.business_days_between,
    _dates.years_between,
    _dates.add_time,
    _dates.local_time,
    _lists.repeated_items,
    _lists.sum_by,
    _lists.strings_in,
    name="core",
    description="Text, numbers, dates and lists. Dates and times are ISO strings, and `zone` is an IANA "
    'name such as "Europe/Paris". A value that cannot be read answers clarify by itself.',
    live=False,
)
