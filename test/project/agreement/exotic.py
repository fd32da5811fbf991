"""Where a shard may raise an error though the coordinator answers, as docs/sharding.md says."""
import re

#: A pattern for the call, and one that some argument matches.
EXOTIC = [(re.compile(call), re.compile(value)) for call, value in [
    # Numbers in another radix, or with a space before the exponent.
    (r"^(text|name|character.*)::(smallint|integer|bigint|numeric)", r"^-?0[xXob]|^1e 3$"),
    # Infinite intervals: from an infinite number, or to or from an infinite timestamp.
    (r"interval", r"^-?Infinity$"),
    (r'^"(age|timestamp(tz)?_mi)"|^\(timestamp.* - timestamp', r"infinity"),
    # Intervals near the limits of their type.
    (r"^.justify_| - .*interval\)|_mi_interval", r"214748364[78] (mons|days)"),
    (r"^.make_interval", r"214748364[78]|e19|e308|NaN"),
    # Timestamps near the ends of their range, in a zone or subtracted.
    (r'timestamp with time zone|^"timestamp_mi"|^\(timestamp.* - timestamp', r"^4714-|^294276-"),
    # The largest and smallest numbers.
    (r"^.width_bucket.\(double precision, double", r"e-324"),
    (r"^.width_bucket.\(double", r"e308"),
    (r"^.right", r"^-2147483648$"),
    # A unit or zone that does not exist, for an infinite value.
    (r"^.date_trunc", r"infinity"),
]]


def is_exotic(call, values):
    arguments = [value or "" for value in (*values, *dict(call.constants).values())]
    return any(pattern.search(str(call)) and any(map(exotic.search, arguments))
               for pattern, exotic in EXOTIC)
