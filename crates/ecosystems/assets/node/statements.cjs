// Finds, for a place in a script, the breakpoint that is reached whenever the code at that place runs.
"use strict";

const vm = require("vm");

/** Stands for a breakpoint that is reached as soon as the script is loaded. */
const LOADED = -1;
const FUNCTION = /^(Function(Declaration|Expression)|ArrowFunctionExpression)$/;
// The code in one of these does not run when the code around it does.
const SCOPE = /^(Function(Declaration|Expression)|ArrowFunctionExpression|ClassBody|PropertyDefinition|StaticBlock)$/;
// The statements that nyc adds, which its source map puts on arbitrary lines.
const ISTANBUL = /^(function )?cov_[a-z0-9]{6,}\(\)/;

/** @typedef {{type: string, start: number, end: number, [key: string]: any}} Node */
/** @typedef {{offset: number, isReturn: boolean}} Stop A place at which V8 can pause. */

/**
 * @typedef {object} Probe
 * @property {number} at the offset of a stop, or `LOADED`
 * @property {number} [entry] the stop at which the enclosing function begins
 * @property {boolean} [isHeader]
 */

/** @type {any} */
let acorn;

/** Node has a parser of its own, whose source it gives out. */
function parser() {
  if (!acorn) {
    const { noDeprecation } = /** @type {any} */ (process);
    Reflect.set(process, "noDeprecation", true);
    const source = /** @type {any} */ (process).binding("natives")["internal/deps/acorn/acorn/dist/acorn"];
    Reflect.set(process, "noDeprecation", noDeprecation);
    const exported = {};
    vm.compileFunction(source, ["exports", "module"])(exported, {});
    acorn = exported;
  }
  return acorn;
}

/**
 * The function that `node` declares or gives a name to, if any.
 * @param {Node | null | undefined} node
 * @returns {Node | undefined}
 */
function declared(node) {
  if (!node || FUNCTION.test(node.type)) return node || undefined;
  if (node.type === "VariableDeclaration") return declared(node.declarations[0].init);
  if (node.type === "AssignmentExpression") return declared(node.right);
  // esbuild wraps a function to keep its name, and Istanbul to count it.
  if (node.type === "CallExpression") return node.callee.name === "__name" ? declared(node.arguments[0]) : undefined;
  if (node.type === "SequenceExpression") return declared(node.expressions[node.expressions.length - 1]);
  if (node.type === "ExpressionStatement") return declared(node.expression);
  if (/^(Property|PropertyDefinition|MethodDefinition)$/.test(node.type)) return declared(node.value);
  return node.type.startsWith("Export") ? declared(node.declaration) : undefined;
}

/**
 * Whether `node` is the property with which a compiler exports a variable.
 * @param {Node} node
 */
function isExportGetter(node) {
  const [only] = (node.type === "Property" && node.value.body?.body) || [];
  const name = only?.type === "ReturnStatement" && only.argument?.name;
  return Boolean(name) && !node.value.params.length && ["get", name].includes(node.key.name);
}

/**
 * The index of the first of the sorted `items` that is past some point.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => boolean} isPast
 */
function search(items, isPast) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isPast(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

class Statements {
  /**
   * @param {string} code
   * @param {boolean} isModule
   * @param {Stop[]} stops
   */
  constructor(code, isModule, stops) {
    /** @type {Node[]} */
    this.tokens = [];
    this.code = code;
    const options = {
      ecmaVersion: "latest",
      allowHashBang: true,
      allowReturnOutsideFunction: true,
      onToken: this.tokens,
    };
    /** @type {Node} */
    this.root = parser().parse(code, { ...options, sourceType: isModule ? "module" : "script" });
    this.stops = stops.sort((a, b) => a.offset - b.offset);
  }

  /**
   * The nodes that hold `offset`, from the outermost.
   * @param {number} offset
   */
  around(offset) {
    const holds = (/** @type {any} */ node) => node?.type && node.start <= offset && offset < node.end;
    const within = (/** @type {any} */ value) => {
      if (!Array.isArray(value)) return value;
      return value.includes(null) ? value.find(holds) : value[search(value, (node) => node.end > offset)];
    };
    const nodes = [];
    for (let node = this.root; node; node = Object.values(node).map(within).find(holds)) nodes.push(node);
    return nodes;
  }

  /**
   * The stop that is reached first when `node` runs.
   * @param {Node | null | undefined} node
   * @returns {number | undefined}
   */
  first(node) {
    if (!node) return undefined;
    if (node.type === "BlockStatement" || node.type === "StaticBlock") return this.firstOf(node.body);
    if (node.type === "TryStatement") return this.first(node.block);
    if (/^(DoWhile|Labeled)Statement$/.test(node.type)) return this.first(node.body);
    if (node.type === "ForStatement") return this.firstOf([node.init, node.test, node.body]);
    if (/^For(In|Of)Statement$/.test(node.type)) return this.first(node.right);
    if (node.type === "VariableDeclarator") return this.first(node.init);
    if (node.type === "VariableDeclaration") return this.firstOf(node.declarations);
    const isNested = (/** @type {Node} */ inner) =>
      inner.start >= node.start && inner.end <= node.end && SCOPE.test(inner.type);
    const returns = node.type === "ReturnStatement";
    for (let at = search(this.stops, (stop) => stop.offset >= node.start); at < this.stops.length; at++) {
      const { offset, isReturn } = this.stops[at];
      if (offset >= node.end + Number(returns && isReturn)) break;
      if ((returns || !isReturn) && !this.around(offset).some(isNested)) return offset;
    }
    return undefined;
  }

  /** @param {(Node | null)[]} nodes which run one after another */
  firstOf(nodes) {
    for (const node of nodes) {
      const offset = this.first(node);
      if (offset !== undefined) return offset;
    }
    return undefined;
  }

  /** @param {Node} fn */
  entry(fn) {
    const last = this.stops[search(this.stops, (stop) => stop.offset >= fn.end - 1)];
    return this.first(fn.body) ?? (last?.isReturn && last.offset <= fn.end ? last.offset : undefined);
  }

  /**
   * A statement with no stop of its own, such as a class, runs together with its neighbours.
   * @param {Node} node
   * @param {Node} parent
   */
  statement(node, parent) {
    const siblings = [parent.body, parent.consequent].find(Array.isArray) || [node];
    const at = siblings.indexOf(node);
    if (parent === this.root) return this.first(node) ?? LOADED;
    return this.firstOf(siblings.slice(at)) ?? this.firstOf(siblings.slice(0, at).reverse());
  }

  /**
   * @param {number} offset
   * @returns {Probe | undefined} undefined if there is nothing to run at `offset`
   */
  probe(offset) {
    const nodes = this.around(offset);
    /** @type {() => number | undefined} */
    let find = () => undefined;
    /** @type {Node | undefined} */
    let scope;
    for (const [depth, node] of nodes.entries()) {
      const parent = nodes[depth - 1];
      const isStatement = /(Statement|Declaration)$/.test(node.type) && !parent.type.startsWith("Export");
      if (isExportGetter(node) || (isStatement && ISTANBUL.test(this.code.substr(node.start, 40)))) return undefined;
      const fn = isStatement || /^(Property|\w+Definition)$/.test(node.type) ? declared(node) : undefined;
      const header = fn && offset < fn.body.start ? this.entry(fn) : undefined;
      if (header !== undefined) return { at: header, isHeader: true };
      // The word `else` or `finally` is in no node of its own.
      const [before, after] = node.finalizer
        ? [node.handler || node.block, node.finalizer]
        : [node.consequent, node.alternate];
      if (FUNCTION.test(node.type)) [scope, find] = [node, () => this.entry(node)];
      else if (node.type === "PropertyDefinition") [scope, find] = [undefined, () => this.first(node.value)];
      else if (node.type === "StaticBlock") [scope, find] = [undefined, () => this.first(node)];
      else if (node.type === "CatchClause") find = () => this.first(node.body);
      else if (node.type === "SwitchCase") {
        find = () =>
          this.firstOf(
            parent.cases.slice(parent.cases.indexOf(node)).flatMap((/** @type {Node} */ it) => it.consequent),
          );
      } else if (node.directive || node.type === "EmptyStatement") find = () => undefined;
      else if (isStatement && after && offset >= before.end) find = () => this.first(after);
      else if (isStatement && !FUNCTION.test(parent.type) && parent.init !== node && parent.left !== node) {
        find = () => this.statement(node, parent);
      }
    }
    const at = find();
    return at === undefined ? undefined : { at, entry: scope && this.entry(scope) };
  }
}

module.exports = { LOADED, Statements, search };
