// A tally in its text format (docs/formats.md). The host adds key_to_json and key_from_json for the
// values that it parses itself: text, UUIDs and dates.
#pragma once

#include "core/formats/json.hpp"
#include "core/tallies/numeric_key.hpp"
#include "core/tallies/tally.hpp"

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

// Text is read an element of "entries" at a time, so that no tree of them all is needed.
int64_t json_entry_count(const JsonValue &entry, StateKind kind);

template <TallyKey Key>
void add_json_entry(const JsonValue &json, Tally<Key> &tally, Workspace &scratch) {
    TallyEntry<Key> entry{.key = {}, .count = json_entry_count(json, Key::kind)};
    key_from_json(*json.first, entry.key, scratch);
    if (entry.count != 0)
        tally.add(entry);
}

// Checks the rest of the text, given what its entries added up to.
void check_tally_json(const JsonValue &json, StateKind kind, int64_t total);

} // namespace partials
