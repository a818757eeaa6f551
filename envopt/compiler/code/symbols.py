"""The classes, functions and other top-level parts of a source file, found with tree-sitter."""

import functools
import re
from importlib import import_module
from pathlib import PurePosixPath

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from envopt.compiler.programs.ws.code.symbol import Symbol

_FUNCTION = "[(arrow_function) (function_expression) (generator_function)]"
_JAVASCRIPT = f"""
    [(function_declaration) (generator_function_declaration) (method_definition)] @function
    (class_declaration) @class
    (variable_declarator value: {_FUNCTION}) @function
    (assignment_expression right: {_FUNCTION}) @function
    (pair value: {_FUNCTION}) @function
    (export_statement value: {_FUNCTION} @function)
"""
_TYPESCRIPT = f"""{_JAVASCRIPT}
    (abstract_class_declaration) @class
    [(interface_declaration) (type_alias_declaration) (enum_declaration)] @type
    (public_field_definition value: {_FUNCTION}) @function
"""
_C = """[(function_definition) (preproc_function_def)] @function (type_definition) @type
    [(struct_specifier name: (_) body: (_)) (union_specifier name: (_) body: (_))] @class
    (enum_specifier name: (_) body: (_)) @type (preproc_def value: (_)) @value"""
_QUERIES = {
    "c": _C,
    "cpp": f"{_C} (class_specifier name: (_) body: (_)) @class (alias_declaration) @type",
    "c_sharp": """[(method_declaration) (constructor_declaration) (property_declaration)] @function
        [(class_declaration) (interface_declaration) (struct_declaration) (record_declaration)] @class
        (enum_declaration) @type""",
    "ruby": "[(method) (singleton_method)] @function [(class name: (_)) (module name: (_))] @class",
    "php": """[(function_definition) (method_declaration)] @function
        [(class_declaration) (interface_declaration) (trait_declaration) (enum_declaration)] @class""",
    "kotlin": """(function_declaration) @function [(class_declaration) (object_declaration)] @class
        (type_alias) @type""",
    "swift": """[(function_declaration) (init_declaration)] @function
        [(class_declaration) (protocol_declaration)] @class (typealias_declaration) @type""",
    "python": "(function_definition) @function (class_definition) @class",
    "go": "[(function_declaration) (method_declaration)] @function [(type_spec) (type_alias)] @type",
    "javascript": f"{_JAVASCRIPT} (field_definition value: {_FUNCTION}) @function",
    "typescript": _TYPESCRIPT,
    "tsx": _TYPESCRIPT,
    "rust": """[(function_item) (macro_definition)] @function [(impl_item) (trait_item)] @class
        [(struct_item) (enum_item) (union_item) (type_item)] @type""",
    "java": """[(method_declaration) (constructor_declaration)] @function
        [(class_declaration) (interface_declaration) (enum_declaration) (record_declaration)] @class""",
}
GRAMMARS = {
    ".py": "python", ".go": "go", ".rs": "rust", ".java": "java", ".tsx": "tsx", ".c": "c",
    ".cs": "c_sharp", ".rb": "ruby", ".php": "php", ".kt": "kotlin", ".swift": "swift",
    **dict.fromkeys((".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx"), "cpp"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
}  # fmt: skip

_WRAPPERS = (
    "decorated_definition", "export_statement", "lexical_declaration", "type_declaration",
    "template_declaration",
)  # fmt: skip
_NO_LOGIC = re.compile(
    r"import|comment|package|use_declaration|attribute|mod_item|extern_crate|hash_bang|include|using|php_tag"
    r"|namespace"
)
_EXPORTS = re.compile(rb"__all__|['\"]|if [\w.]*TYPE_CHECKING|export\s*(type\s*)?[{*]|[^\n]*\brequire[( _]")
_ASSIGNED = re.compile(rb"(?:(?:export|pub|const|let|var|val|static|mut)\s+)*(\w+)[^=\n(]*=")


def find_symbols(path: str, text: str) -> list[Symbol]:
    """In the file's order. What is defined inside a function counts as part of it."""
    parser, query = _grammar(GRAMMARS[PurePosixPath(path).suffix])
    root = parser.parse(text.encode(errors="replace")).root_node
    captured = [(node, kind) for kind, nodes in QueryCursor(query).captures(root).items() for node in nodes]
    symbols: list[Symbol] = []
    around: list[tuple[Node, Symbol]] = []
    for node, kind in sorted(captured, key=lambda found: (found[0].start_byte, -found[0].end_byte)):
        while around and around[-1][0].end_byte <= node.start_byte:
            around.pop()
        if around and around[-1][1].kind == "function":
            continue
        *scope, name = _names(node)
        owner = scope[-1] if scope else around[-1][1].name if around else _receiver(node)
        whole = _with_wrappers(node)
        doc = _docstring(node) or _comments_above(whole)
        first = min(_first(whole), doc[0]) if doc else _first(whole)
        symbols.append(Symbol(path, name, owner, kind, first, _last(whole), *(doc or (0, 0))))
        around.append((node, symbols[-1]))
    return sorted(symbols + _statements(path, root, symbols), key=lambda symbol: symbol.first)


@functools.cache
def _grammar(name: str) -> tuple[Parser, Query]:
    package = import_module(f"tree_sitter_{name}".replace("tsx", "typescript"))
    language = Language((getattr(package, f"language_{name}", None) or package.language)())
    return Parser(language), Query(language, _QUERIES[name])


def _statements(path: str, root: Node, symbols: list[Symbol]) -> list[Symbol]:
    """Constants, tables and scripts: what stands at the top level and defines no function or class."""
    taken = {line for symbol in symbols for line in range(symbol.first, symbol.last + 1)}
    found = []
    for node in root.named_children:
        first, last, text = _first(node), _last(node), node.text or b""
        if _NO_LOGIC.search(node.type) or _EXPORTS.match(text) or taken & {*range(first, last + 1)}:
            continue
        assigned = _ASSIGNED.match(text)
        doc = _comments_above(node) or (0, 0)
        found.append(
            Symbol(path, assigned[1].decode() if assigned else "", "", "value", doc[0] or first, last, *doc)
        )
    return found


def _names(node: Node) -> list[str]:
    """Its name, after that of its class where the definition spells it out, as in `Cart::add`."""
    if declarator := node.child_by_field_name("declarator"):
        while "declarator" in declarator.type and declarator.named_children:
            declarator = declarator.child_by_field_name("declarator") or declarator.named_children[-1]
        return re.sub(r"<.*>|\s", "", _text(declarator)).split("::")
    if node.type == "init_declaration":
        return ["init"]
    fields = map(node.child_by_field_name, ("name", "left", "key", "property", "type"))
    text = _text(next(filter(None, fields), None)).partition("<")[0]
    return re.findall(r"[\w$]+[?!]?", text)[-1:] or ["default"]


def _receiver(node: Node) -> str:
    """The type of a Go method."""
    return "".join(re.findall(r"\w+", _text(node.child_by_field_name("receiver")).partition("[")[0])[-1:])


def _with_wrappers(node: Node) -> Node:
    """With its decorators and keywords, unless it shares them with others of its kind."""
    while (parent := node.parent) and parent.type in _WRAPPERS:
        if sum(child.type == node.type for child in parent.named_children) > 1:
            break
        node = parent
    return node


def _docstring(node: Node) -> tuple[int, int] | None:
    body = node.child_by_field_name("body")
    opening = body.named_child(0) if body and body.named_child_count else None
    if opening and _first(opening) > _first(node) and re.match(r'r?("""|\'\'\')', _text(opening)):
        return _first(opening), _last(opening)
    return None


def _comments_above(node: Node) -> tuple[int, int] | None:
    """Rust's attributes count among them."""
    top = node
    while (above := top.prev_named_sibling) and ("comment" in above.type or above.type == "attribute_item"):
        before = above.prev_named_sibling
        if _last(above) != _first(top) - 1 or (before and _last(before) == _first(above)):
            break
        top = above
    return None if top is node else (_first(top), _first(node) - 1)


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _first(node: Node) -> int:
    return node.start_point[0] + 1


def _last(node: Node) -> int:
    row, column = node.end_point
    return row + bool(column)
