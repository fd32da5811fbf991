// Lengths and LIKE, in UTF-8 and in encodings of one byte, where no character hides in another.
#include <algorithm>
#include <span>

#include "exec/fused/expressions/kernels/mapping.hpp"
#include "exec/fused/expressions/kernels/texts.hpp"

extern "C" {
#include "mb/pg_wchar.h"
#include "utils/fmgroids.h"
}

namespace partials::fused {

namespace {

using std::string_view;

bool continues_character(char byte) {
    return (byte & 0xC0) == 0x80;
}

bool byte_length(int64 &result, string_view text) {
    result = static_cast<int64>(text.size());
    return true;
}

template <bool IsPadded>
struct Length {
    bool operator()(int64 &result, string_view text) const {
        text = significant<IsPadded>(text);
        result = static_cast<int64>(text.size());
        if (is_utf8)
            result -= std::ranges::count_if(text, continues_character);
        return true;
    }

    bool is_utf8 = GetDatabaseEncoding() == PG_UTF8;
};

// A pattern is its segments between percent signs. The first and the last are anchored, and each
// other is best matched as early as it can be.
template <bool Negated>
class Like {
public:
    bool prepare(const Constants &constants) {
        const string_view pattern = constants.text(1);
        if (pattern.size() > longest_pattern)
            return false;
        auto *next = static_cast<char *>(palloc(pattern.size()));
        auto *segments = static_cast<Segment *>(palloc(sizeof(Segment) * (pattern.size() + 1)));
        size_t count = 1;
        segments[0] = {{next, next}, false};
        for (size_t index = 0; index < pattern.size(); ++index) {
            const char symbol = pattern[index];
            if (symbol == '%') {
                segments[count++] = {{next, next}, false};
                continue;
            }
            if (symbol == '\\' && ++index == pattern.size())
                return false;
            *next++ = symbol == '_' ? any_character : pattern[index];
            Segment &segment = segments[count - 1];
            segment = {{segment.text.data(), segment.text.size() + 1},
                       segment.has_gaps || symbol == '_'};
        }
        segments_ = {segments, count};
        return true;
    }

    // The server checks for interrupts, and we do not.
    bool operator()(bool &result, string_view text) const {
        if (text.size() > BLCKSZ)
            return false;
        result = matches(text) != Negated;
        return true;
    }

private:
    static constexpr size_t longest_pattern = 1024;
    static constexpr char any_character = '\0'; // which no text holds

    struct Segment {
        string_view text;
        bool has_gaps;
    };

    bool matches(string_view text) const {
        if (!take_from_front(text, segments_.front()))
            return false;
        if (segments_.size() == 1)
            return text.empty();
        if (!take_from_back(text, segments_.back()))
            return false;
        return std::ranges::all_of(
            segments_.subspan(1, segments_.size() - 2),
            [&](const Segment &segment) { return take_first(text, segment); });
    }

    bool is_inside_character(string_view text) const {
        return is_utf8_ && !text.empty() && continues_character(text.front());
    }

    bool take_from_front(string_view &text, const Segment &segment) const {
        for (const char wanted : segment.text) {
            if (text.empty() || (wanted != any_character && wanted != text.front()))
                return false;
            do
                text.remove_prefix(1);
            while (wanted == any_character && is_inside_character(text));
        }
        return true;
    }

    bool take_from_back(string_view &text, const Segment &segment) const {
        for (auto wanted = segment.text.rbegin(); wanted != segment.text.rend(); ++wanted) {
            while (*wanted == any_character && is_utf8_ && !text.empty() &&
                   continues_character(text.back()))
                text.remove_suffix(1);
            if (text.empty() || (*wanted != any_character && *wanted != text.back()))
                return false;
            text.remove_suffix(1);
        }
        return true;
    }

    bool take_first(string_view &text, const Segment &segment) const {
        if (!segment.has_gaps) {
            const size_t start = text.find(segment.text);
            if (start != string_view::npos)
                text.remove_prefix(start + segment.text.size());
            return start != string_view::npos;
        }
        for (; !text.empty(); text.remove_prefix(1)) {
            string_view rest = text;
            if (!is_inside_character(rest) && take_from_front(rest, segment)) {
                text = rest;
                return true;
            }
        }
        return false;
    }

    std::span<const Segment> segments_;
    bool is_utf8_ = GetDatabaseEncoding() == PG_UTF8;
};

const List *in_plain_encoding(Expr *call) {
    const bool is_plain =
        GetDatabaseEncoding() == PG_UTF8 || pg_database_encoding_max_length() == 1;
    return is_plain ? constant_except(call, 0) : NIL;
}

const List *bytewise(Expr *call) {
    return is_deterministic(exprInputCollation(as_node(call))) ? in_plain_encoding(call) : NIL;
}

} // namespace

const Kernels text_kernels{
    {by_rule<Length<false>>,
     {F_LENGTH_TEXT, F_TEXTLEN, F_CHAR_LENGTH_TEXT, F_CHARACTER_LENGTH_TEXT},
     in_plain_encoding},
    {by_rule<Length<true>>,
     {F_LENGTH_BPCHAR, F_CHAR_LENGTH_BPCHAR, F_CHARACTER_LENGTH_BPCHAR},
     in_plain_encoding},
    {by_function<byte_length>,
     {F_OCTET_LENGTH_TEXT, F_OCTET_LENGTH_BPCHAR, F_OCTET_LENGTH_BYTEA, F_LENGTH_BYTEA}},
    {by_rule<Like<false>>, {F_TEXTLIKE, F_BPCHARLIKE}, bytewise},
    {by_rule<Like<true>>, {F_TEXTNLIKE, F_BPCHARNLIKE}, bytewise},
};

} // namespace partials::fused
