#include "pg/json.hpp"

#include <array>

#include "pg/list.hpp"

extern "C" {
#include "common/jsonapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"
}

namespace partials {
namespace {

[[noreturn]] void report_syntax(StateKind kind, const char *detail) {
    ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
            errmsg("invalid input syntax for type %s", name_of(kind)),
            errdetail_internal("%s", detail),
            errhint("A state is written as a JSON object, such as {\"count\": 0}."));
}

class TreeBuilder {
public:
    TreeBuilder(StateKind kind, const JsonStream *stream) : kind_(kind), stream_(stream) {
        ends_[0] = &root_;
    }

    const JsonValue &root() const { return *root_; }

    void name_next(const char *key) { key_ = key; }

    JsonValue &add(JsonValue::Type type, const char *text) {
        if (++values_ > most_values)
            report_syntax(kind_, "The input has more parts than any state.");
        JsonValue *value = palloc_copy(JsonValue{type, key_, text});
        key_ = "";
        *ends_[depth_] = value;
        ends_[depth_] = &value->next;
        return *value;
    }

    void open(JsonValue::Type type) {
        if (depth_ + 1 == ends_.size())
            report_syntax(kind_, "The input is nested more deeply than any state.");
        JsonValue &value = add(type, "");
        if (depth_ == 1)
            streaming_ = stream_ != nullptr && value.key == stream_->key;
        ends_[++depth_] = &value.first;
    }

    void close() { --depth_; }

    void begin_element() {
        if (!streaming_ || depth_ != 2)
            return;
        if (element_memory_ == nullptr)
            element_memory_ = AllocSetContextCreate(outer_, "JSON element", ALLOCSET_SMALL_SIZES);
        MemoryContextSwitchTo(element_memory_);
        ends_[depth_] = &element_;
        values_before_element_ = values_;
    }

    void end_element() {
        if (!streaming_ || depth_ != 2)
            return;
        CHECK_FOR_INTERRUPTS();
        stream_->take(*element_, stream_->argument);
        values_ = values_before_element_;
        MemoryContextSwitchTo(outer_);
        MemoryContextReset(element_memory_);
    }

private:
    static constexpr int most_values = 100;

    StateKind kind_;
    const JsonStream *stream_;
    bool streaming_ = false;
    const JsonValue *element_ = nullptr;
    MemoryContext outer_ = CurrentMemoryContext;
    MemoryContext element_memory_ = nullptr;
    int values_ = 0;
    int values_before_element_ = 0;
    const JsonValue *root_ = nullptr;
    const char *key_ = "";
    std::array<const JsonValue **, 8> ends_{}; // where each open container's next value is linked
    size_t depth_ = 0;
};

JsonValue::Type scalar_type(JsonTokenType token) {
    switch (token) {
    case JSON_TOKEN_STRING:
        return JsonValue::Type::string;
    case JSON_TOKEN_NUMBER:
        return JsonValue::Type::number;
    case JSON_TOKEN_NULL:
        return JsonValue::Type::null;
    default:
        return JsonValue::Type::boolean;
    }
}

TreeBuilder &builder(void *state) {
    return *static_cast<TreeBuilder *>(state);
}

#if PG_VERSION_NUM >= 160000
JsonParseErrorType proceed() {
    return JSON_SUCCESS;
}
#else
void proceed() {}
#endif

} // namespace

const JsonValue &parse_json(std::string_view text, StateKind kind, const JsonStream *stream) {
    TreeBuilder tree(kind, stream);
    JsonSemAction actions{};
    actions.semstate = &tree;
    actions.object_start = [](void *state) {
        builder(state).open(JsonValue::Type::object);
        return proceed();
    };
    actions.array_start = [](void *state) {
        builder(state).open(JsonValue::Type::array);
        return proceed();
    };
    actions.object_end = actions.array_end = [](void *state) {
        builder(state).close();
        return proceed();
    };
    actions.object_field_start = [](void *state, char *key, bool /*is_null*/) {
        builder(state).name_next(key);
        return proceed();
    };
    actions.array_element_start = [](void *state, bool /*is_null*/) {
        builder(state).begin_element();
        return proceed();
    };
    actions.array_element_end = [](void *state, bool /*is_null*/) {
        builder(state).end_element();
        return proceed();
    };
    actions.scalar = [](void *state, char *token, JsonTokenType type) {
        builder(state).add(scalar_type(type), token != nullptr ? token : "");
        return proceed();
    };

    auto *start = const_cast<char *>(text.data());
    const auto length = static_cast<int>(text.size());
#if PG_VERSION_NUM >= 170000
    JsonLexContext *lexer =
        makeJsonLexContextCstringLen(nullptr, start, length, GetDatabaseEncoding(), true);
#else
    JsonLexContext *lexer =
        makeJsonLexContextCstringLen(start, length, GetDatabaseEncoding(), true);
#endif
    const JsonParseErrorType outcome = pg_parse_json(lexer, &actions);
    if (outcome != JSON_SUCCESS)
        report_syntax(kind, json_errdetail(outcome, lexer));
    return tree.root();
}

} // namespace partials
