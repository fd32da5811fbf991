// A mirror at run time. It is one flat value in an InitPlan's parameter, so the server makes it
// again when its inputs change, and copies it to parallel workers.
//
//   keys        finds an entry by its key
//   builder     makes an image of a dimension's rows
//   sent_parts  writes what shards look keys up in
//   witnesses   picks the keys by which partitions are pruned
//   functions   the lookups, as the server's evaluator calls them
//   dimension   the InitPlan's node
//   rows        the node that turns labels back into rows
//   join        the node that runs what uses the mirrors, or else the server's own join
#pragma once

#include "exec/mirrors/keys.hpp"

extern "C" {
#include "nodes/execnodes.h"
}

namespace partials::mirrors {

// One of the rows that a label stands for.
struct Member {
    int32 label;
    uint32 row; // in the arena, as datumSerialize() writes its values
};

struct Part {
    uint64 held; // a value, or its offset in the arena
    bool is_present;
    bool by_value;
};

struct Image {
    enum class Flaw : uint8 {
        none,
        too_large,
        ambiguous, // rows with one key carry different values
    };

    // Offsets from the image's start.
    struct Sections {
        uint32 columns, carried, slots, fields, labels, members, parts, arena;
    };

    int32 varlena_header;
    Flaw flaw; // an image with one holds nothing
    int32 key_count;
    int32 label_count;
    int32 member_count;
    int32 column_count;
    int32 carried_count;
    uint32 mask;
    Sections sections;

    // Computes it, if this execution has not.
    static const Image &in_parameter(int parameter, ExprContext *context);
    static const Image &of(Datum value) {
        return *reinterpret_cast<const Image *>(DatumGetPointer(value));
    }

    std::span<const KeyColumn> columns() const {
        return {at<KeyColumn>(sections.columns), static_cast<size_t>(column_count)};
    }

    Entries entries() const {
        return {at<KeyColumn>(sections.columns), column_count, column_count + carried_count,
                at<uint32>(sections.slots),      mask,         at<uint64>(sections.fields),
                at<char>(sections.arena)};
    }

    int32 label(int32 entry) const { return at<int32>(sections.labels)[entry]; }

    NullableDatum carried(int32 entry, int number) const {
        const uint64 offset = entries().field(entry, column_count + number);
        const char *place = arena() + offset;
        return {at<Storage>(sections.carried)[number].by_value
                    ? *reinterpret_cast<const Datum *>(place)
                    : PointerGetDatum(place),
                offset == 0};
    }

    NullableDatum part(int number) const {
        const Part &found = at<Part>(sections.parts)[number];
        return {found.by_value ? found.held : PointerGetDatum(arena() + found.held),
                !found.is_present};
    }

    const Member &member(int32 index) const { return at<Member>(sections.members)[index]; }
    const char *arena() const { return at<char>(sections.arena); }

private:
    template <typename T>
    const T *at(uint32 offset) const {
        return reinterpret_cast<const T *>(reinterpret_cast<const char *>(this) + offset);
    }
};

} // namespace partials::mirrors
