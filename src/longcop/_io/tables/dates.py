"""Parses dates and durations. The order of day, month and year is never guessed."""

import pandas as pd
import pyarrow as pa

from longcop._base.aliases import AnySeries
from longcop._base.exceptions import DataError
from longcop._base.messages import Option
from longcop._io.tables.options import ReadOptions

CENTURY_PIVOT = "69"
"""Two-digit years below this value are in the 2000s, and the others are in the 1900s."""
MIN_YEAR_FIRST_FRACTION = 0.65
"""Year-first order is possible if at least this fraction of the dates with two-digit years are valid in that order."""

_ZONE = r" ?(z|utc|[-+]\d\d(:?\d\d)?)"
_TIME = rf"([t ,:]+\d{{1,2}}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?({_ZONE})?)?$"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY, _YEAR = r"\d{1,2}(st|nd|rd|th)?", r"(\d\d){1,2}"
_YEAR_FIRST = rf"^\d{{4}}[-/.](\d{{1,2}}|{_MONTH})[-/.]\d{{1,2}}{_TIME}"
_SHORT_YEAR_FIRST = rf"^\d\d[-/.](0?[1-9]|1[0-2]|{_MONTH})[-/.](0?[1-9]|[12]\d|3[01]){_TIME}"
_YEAR_LAST = rf"^\d{{1,2}}[-/.]\d{{1,2}}[-/.]{_YEAR}{_TIME}"
_NAMED_MONTH = rf"^([a-z]+,? )?({_DAY}[-/. ]*{_MONTH}[-/., ]*|{_MONTH}[-/. ]*{_DAY}[-/., ]+){_YEAR}{_TIME}"
_DURATION = r"^-?((\d+ days?,? \+?)?\d+:[0-5]\d:[0-5]\d(\.\d+)?|PT\d+H\d+M[\d.]+S)$"


def parse_times(cells: pa.Array, is_required: bool, options: ReadOptions) -> pa.Array | None:
    """Return distinct cells as dates or durations, or None if most of them are neither."""
    text = cells.to_pandas().dropna()
    is_duration = text.str.match(_DURATION)
    is_date = text.str.match(f"{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED_MONTH}" + r"|^\d{8}$" * is_required, case=False)
    is_date |= bool(options.yearfirst) & text.str.match(_SHORT_YEAR_FIRST, case=False)
    if not is_required and 2 * (is_date | is_duration).sum() <= len(text):
        return None
    if is_date.sum() >= is_duration.sum():
        type_name, times = "dates", _parse_dates(text[is_date], options)
    else:
        # pandas cannot parse an OpenDocument duration of 100 hours or more.
        clock_text = text[is_duration].str.replace(r"PT(\d+)H(\d+)M(.+)S", r"\1:\2:\3", regex=True)
        type_name, times = "durations", pd.to_timedelta(clock_text, errors="coerce")
    if len(invalid_cells := text.drop(times.dropna().index)):
        raise DataError(
            t"holds {type_name}, but {invalid_cells.iloc[0]!r} cannot be parsed. Correct it, list it in "
            t"{Option('missing')}, or read the column as text with {Option('types')}."
        )
    return pa.array(times.reindex(range(len(cells))))


def _parse_dates(text: AnySeries, options: ReadOptions) -> AnySeries:
    has_zone = text.str.match(rf".*:\d\d(?:\.\d+)?( ?[ap]m)?{_ZONE}$", case=False)
    if has_zone.any() and not has_zone.all():
        raise DataError("mixes times with and without a time zone. Specify a time zone for all of them or for none.")
    # SAS separates the date from the time by a colon, which pandas rejects.
    expanded = _expand_leading_years(text, options).str.replace(r"^(\d+[A-Za-z]{3}\d+):", r"\1 ", regex=True)
    is_year_last = expanded.str.match(_YEAR_LAST, case=False)
    parts = [
        pd.to_datetime(part, dayfirst=dayfirst, format="mixed", errors="coerce", utc=True).dt.as_unit("us")
        for part, dayfirst in [
            (expanded[~is_year_last], False),
            (expanded[is_year_last], _is_day_first(expanded[is_year_last], options.dayfirst)),
        ]
    ]
    dates = pd.concat(parts).reindex(text.index)
    if len(future_dates := text[~text.str.contains(r"\d{4}") & (dates > pd.Timestamp.now("UTC"))]):
        raise DataError(f"holds {future_dates.iloc[0]!r}, whose century is ambiguous. Write years with four digits.")
    return dates if has_zone.any() else dates.dt.tz_localize(None)


def _expand_leading_years(text: AnySeries, options: ReadOptions) -> AnySeries:
    """Add the century to dates such as 24-01-15 if `yearfirst` is set, and reject them if their order is ambiguous."""
    short_dates = text[text.str.match(r"\d{1,2}[-/.]\w+[-/.]\d\d?(\D|$)")]
    is_valid = short_dates.str.match(_SHORT_YEAR_FIRST, case=False)
    if options.yearfirst:
        if not is_valid.all():
            raise DataError(f"holds {short_dates[~is_valid].iloc[0]!r}, which is not a year-first date.")
        centuries = short_dates.str[:2].lt(CENTURY_PIVOT).map({True: "20", False: "19"})
        return text.mask(text.isin(short_dates), centuries + short_dates)
    # One cell that cannot be year-first may be a typo, so only a sizeable fraction of such cells excludes that order.
    if short_dates.empty or is_valid.mean() < MIN_YEAR_FIRST_FRACTION:
        return text
    # By convention a named month, as in 15-Jan-24, follows the day.
    if short_dates.str[:2].gt("31").any() or (options.dayfirst is None and short_dates.str.match(r"\d+\D\d").any()):
        raise DataError(
            t"holds {short_dates.iloc[0]!r}, whose year position is ambiguous. Specify the order with "
            t"{Option('yearfirst', True)}, {Option('dayfirst', True)} or {Option('dayfirst', False)}."
        )
    return text


def _is_day_first(text: AnySeries, dayfirst: bool | None) -> bool:
    """Return whether the dates in `text` are in day-first order, validating `dayfirst` if it is not None.

    The validation is needed because pandas would swap day and month in each cell where the specified order fails.
    """
    first_field, second_field = (text.str.extract(r"^(\d+)\D(\d+)")[i].astype(int) for i in (0, 1))
    day_first_dates, month_first_dates = text[first_field > 12], text[second_field > 12]
    if len(day_first_dates) and len(month_first_dates):
        raise DataError(
            f"holds {day_first_dates.iloc[0]!r} and {month_first_dates.iloc[0]!r}, "
            "which have conflicting day and month orders."
        )
    if dayfirst is not None and len(conflicts := month_first_dates if dayfirst else day_first_dates):
        raise DataError(f"holds {conflicts.iloc[0]!r}, which is not a {'day' if dayfirst else 'month'}-first date.")
    if dayfirst is not None or len(day_first_dates) or len(month_first_dates):
        return bool(len(day_first_dates)) if dayfirst is None else dayfirst
    if len(ambiguous_dates := text[(first_field != second_field) & ~text.str.match(r"\d+\.")]):
        raise DataError(
            t"holds {ambiguous_dates.iloc[0]!r}, whose day and month order is ambiguous. "
            t"Specify the order with {Option('dayfirst')}."
        )
    return True
