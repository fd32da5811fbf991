// Depth is counted in entries of the parser's stack, which holds 10,000 on every server. A level of
// the tree counts for at least three, since the default max_stack_depth allows about 4,000 levels.
#include <algorithm>

#include "planner/shard_sql/sql.hpp"

#include "pg/list.hpp"

extern "C" {
#include "lib/stringinfo.h"
#include "miscadmin.h"
}

namespace partials {
namespace {

constexpr int greatest_depth = 9300; // leaves room for the statement around an expression
constexpr int depth_of_level = 3;
constexpr int depth_of_list = 2;
constexpr int depth_of_query_level = 100;

constexpr const char *placeholder = "%s";
constexpr size_t placeholder_length = 2;

} // namespace

struct Sql::Fragment {
    enum Kind { plain, pattern, list };

    Kind kind;
    int depth;
    size_t length;
    const char *text; // for a list, the separator
    const List *parts;

    void append_to(StringInfo out) const;
};

void Sql::Fragment::append_to(StringInfo out) const {
    check_stack_depth();
    const char *rest = text;
    for (int i = 0; i < list_length(parts); ++i) {
        if (kind == pattern) {
            const char *place = strstr(rest, placeholder);
            appendBinaryStringInfo(out, rest, static_cast<int>(place - rest));
            rest = place + placeholder_length;
        } else if (i > 0) {
            appendStringInfoString(out, text);
        }
        nth<Fragment>(parts, i)->append_to(out);
    }
    if (kind != list)
        appendStringInfoString(out, rest);
}

Sql::Sql(const char *text)
    : fragment_(palloc_copy(Fragment{Fragment::plain, 0, strlen(text), text, NIL})) {}

Sql Sql::from_pattern(const char *pattern, std::initializer_list<Sql> parts) {
    Fragment whole{Fragment::pattern, 0, strlen(pattern), pattern, NIL};
    List *fragments = NIL;
    const char *rest = pattern;
    for (const Sql part : parts) {
        const char *place = strstr(rest, placeholder);
        if (place == nullptr)
            elog(ERROR, "too many parts for pattern \"%s\"", pattern);
        // The parser may be holding any of the tokens before the part.
        const auto before = static_cast<int>(depth_of_level * std::count(pattern, place, '(') +
                                             std::count(pattern, place, ' '));
        whole.depth =
            std::max(whole.depth, part.fragment_->depth + std::max(before, depth_of_level));
        whole.length += part.length() - placeholder_length;
        fragments = lappend(fragments, const_cast<Fragment *>(part.fragment_));
        rest = place + placeholder_length;
    }
    if (strstr(rest, placeholder) != nullptr)
        elog(ERROR, "too few parts for pattern \"%s\"", pattern);
    whole.parts = fragments;
    return Sql(palloc_copy(whole));
}

Sql Sql::as_query_level() const {
    Fragment *deeper = palloc_copy(*fragment_);
    deeper->depth += depth_of_query_level;
    return Sql(deeper);
}

size_t Sql::length() const {
    return fragment_->length;
}

bool Sql::is_subquery() const {
    return strncmp(fragment_->text, "(SELECT", strlen("(SELECT")) == 0;
}

bool Sql::is_too_deep() const {
    return fragment_->depth > greatest_depth;
}

const char *Sql::text() const {
    StringInfoData out;
    initStringInfo(&out);
    fragment_->append_to(&out);
    const char *text = pstrdup(out.data); // most texts are far shorter than the buffer
    pfree(out.data);
    return text;
}

Sql SqlList::operator[](int index) const {
    return Sql(nth<Sql::Fragment>(fragments_, index));
}

void SqlList::append(Sql text) {
    fragments_ = lappend(fragments_, const_cast<Sql::Fragment *>(text.fragment_));
}

Sql SqlList::joined(const char *separator) const {
    Sql::Fragment whole{Sql::Fragment::list, 0, 0, separator, list_copy(fragments_)};
    for (const Sql::Fragment *part : each<Sql::Fragment>(fragments_)) {
        whole.depth = std::max(whole.depth, part->depth + depth_of_list);
        whole.length += part->length;
    }
    whole.length += strlen(separator) * std::max(size() - 1, 0);
    return Sql(palloc_copy(whole));
}

} // namespace partials
