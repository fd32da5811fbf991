// How core code refuses. The boundary (pg/boundary.hpp) turns this into a server error.
#pragma once

#include <exception>
#include <string>
#include <utility>

namespace partials {

namespace sqlstate {
inline constexpr const char *feature_not_supported = "0A000";
inline constexpr const char *data_exception = "22000";
inline constexpr const char *out_of_range = "22003";
inline constexpr const char *datetime_overflow = "22008";
inline constexpr const char *invalid_parameter = "22023";
inline constexpr const char *invalid_text = "22P02";
inline constexpr const char *invalid_binary = "22P03";
inline constexpr const char *limit_exceeded = "54000";
inline constexpr const char *missing_prerequisite = "55000";
} // namespace sqlstate

struct Error : std::exception {
    Error(const char *code, std::string message, std::string detail = {}, std::string hint = {})
        : code(code), message(std::move(message)), detail(std::move(detail)),
          hint(std::move(hint)) {}

    const char *what() const noexcept override { return message.c_str(); }

    const char *code; // the SQLSTATE
    std::string message;
    std::string detail;
    std::string hint;
};

} // namespace partials
