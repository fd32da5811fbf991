// What this server's built-ins do, where the supported versions differ. Shard SQL must do the same
// on any of them. test/project/test_version_agreement.py finds these differences.
#pragma once

#include "pg/server.hpp"

namespace partials::behavior {

// Numbers as text may have underscores or a radix, and may not have a space before an exponent.
constexpr bool reads_digit_groups = PG_VERSION_NUM >= 160000;

// A JSON null is cast to SQL's, where it used to be an error.
constexpr bool casts_json_null = PG_VERSION_NUM >= 180000;

// width_bucket() of floats divides before it multiplies, and of any type never rounds up into the
// bucket after the last.
constexpr bool divides_buckets_first = PG_VERSION_NUM >= 160000;
constexpr bool clamps_buckets = PG_VERSION_NUM >= 160000;
constexpr bool has_exact_numeric_buckets = PG_VERSION_NUM >= 180000;

constexpr bool has_infinite_intervals = PG_VERSION_NUM >= 170000;

// These raise an error where the result used to wrap around.
constexpr bool checks_timestamp_difference = PG_VERSION_NUM >= 160000;
constexpr bool checks_make_interval = PG_VERSION_NUM >= 170000;
constexpr bool checks_subtracted_interval = PG_VERSION_NUM >= 170000;

// date_trunc() checks its unit and zone even for an infinite value.
constexpr bool checks_truncated_infinity = PG_VERSION_NUM >= 180000;

// AT TIME ZONE first tries the abbreviations that the session's zone has used.
constexpr bool has_session_zone_abbreviations = PG_VERSION_NUM >= 180000;

} // namespace partials::behavior
