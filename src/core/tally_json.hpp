// A tally in its text format (docs/tallies.md). The host adds key_to_json and key_from_json for the
// values that it parses itself: text, UUIDs and dates.
#pragma once

#include "core/json.hpp"
#include "core/tally.hpp"
#include "core/tally_numeric_key.hpp"

namespace partials {

void key_to_json(const NumericKey &key, JsonWriter &out);
void key_to_json(const FloatKey &key, JsonWriter &out);
void key_to_json(const IntervalKey &key, JsonWriter &out);

// A key's tail is left in the workspace.
void key_from_json(const JsonValue &json, NumericKey &key, Workspace &scratch);
void key_from_json(const JsonValue &json, FloatKey &key, Workspace &scratch);
void key_from_json(const JsonValue &json, IntervalKey &key, Workspace &scratch);

// `check_size` sees the text grow: a few stored bytes can stand for 131,072 digits.
template <TallyKey Key>
void tally_to_json(ByteReader &in, JsonWriter &out, Workspace &workspace,
                   void (*check_size)(size_t)) {
    TallyReader<Key> reader(in, workspace);
    out.open('{').key("count").number(reader.count()).key("entries").open('[');
    reader.for_each([&](const TallyEntry<Key> &entry) {
        workspace.check_interrupts();
        check_size(out.text().size());
        key_to_json(entry.key, out.open('['));
        out.number(entry.count).close(']');
    });
    out.close(']').close('}');
}

// Checks the shape of the text, and gives its total and the first of its [value, count] pairs.
std::pair<int64_t, const JsonValue *> json_tally_entries(const JsonValue &json, StateKind kind);
[[noreturn]] void refuse_tally_total(StateKind kind, int64_t stated, int64_t actual);

// Fills a tally that is empty.
template <TallyKey Key>
void tally_from_json(const JsonValue &json, Tally<Key> &tally, Workspace &scratch) {
    const auto [count, first] = json_tally_entries(json, Key::kind);
    for (const JsonValue *pair = first; pair != nullptr; pair = pair->next) {
        scratch.check_interrupts();
        TallyEntry<Key> entry{.key = {}, .count = json_count(*pair->first->next, Key::kind)};
        key_from_json(*pair->first, entry.key, scratch);
        if (entry.count != 0)
            tally.add(entry);
    }
    if (tally.count() != count)
        refuse_tally_total(Key::kind, count, tally.count());
}

} // namespace partials
