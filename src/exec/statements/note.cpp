// A plan of the server's has no field for us, and must stay as it is. So the note is one more
// dependency, on a cache that does not exist, and its hash finds the text in a table of this
// session.
#include "exec/statements/note.hpp"

#include "pg/list.hpp"
#include "pg/trees/plan_cache.hpp"

extern "C" {
#include "common/hashfn.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
}

namespace partials::statements {
namespace {

constexpr int cache_of_notes = -0x70617274;
constexpr uint32 no_text = 0;

// Texts hold estimates, so there is no end to them.
constexpr int most_texts = 4096;

struct Text {
    uint32 key;
    const char *words;
};

MemoryContext text_memory = nullptr;
HTAB *texts = nullptr;

// Cached plans lose their texts, and so are made again.
void start_afresh() {
    texts = nullptr;
    if (text_memory == nullptr) {
        text_memory =
            AllocSetContextCreate(TopMemoryContext, "partials reasons", ALLOCSET_SMALL_SIZES);
    } else {
        MemoryContextReset(text_memory);
        announce_settings_change();
    }
    HASHCTL shape{};
    shape.keysize = sizeof(uint32);
    shape.entrysize = sizeof(Text);
    shape.hcxt = text_memory;
    texts = hash_create("partials reasons", 16, &shape, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

const char *text_under(uint32 key) {
    const void *found =
        key != no_text && texts != nullptr ? hash_search(texts, &key, HASH_FIND, nullptr) : nullptr;
    return found != nullptr ? static_cast<const Text *>(found)->words : nullptr;
}

uint32 key_of(const char *words) {
    if (texts == nullptr || hash_get_num_entries(texts) >= most_texts)
        start_afresh();
    uint32 key =
        hash_bytes(reinterpret_cast<const unsigned char *>(words), static_cast<int>(strlen(words)));
    for (; key == no_text || text_under(key) != nullptr; ++key)
        if (key != no_text && strcmp(text_under(key), words) == 0)
            return key;
    const char *kept = MemoryContextStrdup(text_memory, words);
    static_cast<Text *>(hash_search(texts, &key, HASH_ENTER, nullptr))->words = kept;
    return key;
}

} // namespace

void attach_note(PlannedStmt *plan, const Note &note) {
    PlanInvalItem *item = makeNode(PlanInvalItem);
    item->cacheId = cache_of_notes;
    item->hashValue = note.declined != nullptr ? key_of(note.declined) : no_text;
    plan->invalItems = lappend(plan->invalItems, item);
}

std::optional<Note> note_of(const PlannedStmt *plan) {
    for (const PlanInvalItem *item : each<PlanInvalItem>(plan->invalItems))
        if (item->cacheId == cache_of_notes)
            return Note{text_under(item->hashValue)};
    return std::nullopt;
}

} // namespace partials::statements
