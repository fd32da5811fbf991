// What the planner tells the executor about a mirror, and how both number its parts.
#pragma once

#include <span>

#include "pg/list.hpp"

namespace partials {

struct Storage {
    int16 length;
    bool by_value;
};

// One column of a mirror's key.
struct KeyColumn {
    // What the join's operator is known to compare.
    enum class Equality : uint8 {
        word,    // signed integers, of any widths
        bytes,   // the contents
        padded,  // those before any trailing spaces
        general, // only the operator and its hash functions know
    };

    // How a shard finds a key's position among all.
    enum class Search : uint8 {
        impossible,
        sorted, // by bisecting an array of the key's own type
        text,   // in a JSON object, by a text that equal keys share
    };

    struct Side {
        Oid type; // not a domain
        Storage storage;
        Oid hash;     // for general equality, a function
        Oid equality; // a function of this side's value and the dimension's
    };

    Equality equality;
    Search search;
    Oid collation;
    Side fact;
    Side dimension;
};

// False if the operator cannot hash these types.
bool describe_key(Oid equality, Oid collation, const Expr *fact, const Expr *dimension,
                  KeyColumn *column);

// A partitioned table whose key is a column of the mirror's. For each partition, and for no
// partition, the mirror has a part that is one of the keys that go there, or NULL.
struct PrunedTable {
    Oid table;
    int column;
    int witnesses;
};

// True for a type whose differences are integers.
bool counts_in_steps(Oid type);

// Dense keys have at most this many positions each.
constexpr int widest_dense_spacing = 4;

// The dimension's plan gives the key's columns, then the carried ones, then the labelled ones.
struct MirrorShape {
    std::span<const KeyColumn> key;
    std::span<const PrunedTable> pruned_tables;
    int carried;
    bool has_labels;
    bool travels; // so the parts that shards read are wanted

    // A key's position, from 1, is among the distinct values of its first column. Each further
    // column's is paired with the position so far, and that pair has a position in its turn.
    static constexpr int64 pair_factor = int64{1} << 31;

    // The parts for shards are the texts of arrays, or of JSON.
    static int distinct_part(int column) { return 3 * column; }
    static int positions_part(int column) { return 3 * column + 1; } // for a search by text
    static int pairs_part(int column) { return 3 * column + 2; }
    int least_part() const { return 3 * static_cast<int>(key.size()); } // these two are single keys
    int greatest_part() const { return least_part() + 1; }
    int labels_part() const { return least_part() + 2; }                        // by position
    int numbers_part(int value) const { return labels_part() + 1 + 2 * value; } // by position
    int values_part(int value) const { return numbers_part(value) + 1; }        // by number

    // If such keys turn out to leave few gaps, their least and greatest are sent, and a position is
    // the distance from the least, plus one.
    bool may_be_dense() const { return key.size() == 1 && counts_in_steps(key[0].fact.type); }

    // Of the table at `index`; for one past the last table, the count of all parts.
    int first_witness(size_t index) const;

    // As a plan carries it.
    List *as_nodes() const;
    static MirrorShape from_nodes(const List *nodes);
};

// True if a carried value of this type travels in an array. An array of any other is slow to index,
// so it travels in JSON.
bool travels_in_array(Oid type);

// While a mirror is built, its buffers grow by this factor.
constexpr double buffer_growth = 1.25;

// The most that one mirror may take, in bytes; 0 if there are to be none.
size_t mirror_size_limit();
const char *mirror_size_setting(); // the one that decides it

void register_mirror_setting();

} // namespace partials
