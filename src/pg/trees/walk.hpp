// The server's expression walkers, taking lambdas. Their callback types differ by version.
#pragma once

#include "pg/list.hpp"

extern "C" {
#include "nodes/nodeFuncs.h"
}

namespace partials {

#if PG_VERSION_NUM >= 160000
using WalkerCallback = tree_walker_callback;
using MutatorCallback = tree_mutator_callback;
#else
using WalkerCallback = bool (*)();
using MutatorCallback = Node *(*)();
#endif

template <typename Callback, typename Result>
Callback as_callback(Result (*function)(Node *, void *)) {
    return reinterpret_cast<Callback>(reinterpret_cast<void (*)()>(function));
}

// True if `test` holds for `node` or anything below it.
template <typename Test>
bool any_node(Node *node, Test test) {
    struct Walk {
        static bool visit(Node *node, void *test) {
            return node != nullptr &&
                   ((*static_cast<Test *>(test))(node) ||
                    expression_tree_walker(node, as_callback<WalkerCallback>(visit), test));
        }
    };
    return Walk::visit(node, &test);
}

// True if `test` holds for one of the nodes right below `node`, of which some may be lists.
template <typename Test>
bool any_child(Node *node, Test test) {
    struct Walk {
        static bool visit(Node *child, void *test) {
            return child != nullptr && (*static_cast<Test *>(test))(child);
        }
    };
    return expression_tree_walker(node, as_callback<WalkerCallback>(Walk::visit), &test);
}

// A copy of `node` in which every part that `replace` answers with non-null is that answer.
template <typename Replace>
Node *replace_nodes(Node *node, Replace replace) {
    struct Walk {
        static Node *visit(Node *node, void *replace) {
            if (node == nullptr)
                return nullptr;
            if (Node *replacement = (*static_cast<Replace *>(replace))(node))
                return replacement;
            return expression_tree_mutator(node, as_callback<MutatorCallback>(visit), replace);
        }
    };
    return Walk::visit(node, &replace);
}

} // namespace partials
