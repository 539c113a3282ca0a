// Reads from index.d.ts what a program can give to the package.
import { join } from 'node:path';
import ts from 'typescript';
import { root } from '../../scripts/paths.mjs';

const file = join(root, 'index.d.ts');
const program = ts.createProgram([file], { strict: true, exactOptionalPropertyTypes: true, types: [] });
const checker = program.getTypeChecker();
const source = program.getSourceFile(file);
const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(source));

const isOurs = (symbol) => symbol.declarations?.some((each) => each.getSourceFile() === source);
const isOptional = (property) => (property.flags & ts.SymbolFlags.Optional) !== 0;

/** An object with each optional key of an exported type, as `undefined`. */
export function allUndefined(typeName) {
  const type = checker.getDeclaredTypeOfSymbol(exported.find(({ name }) => name === typeName));
  const keys = checker.getPropertiesOfType(type).filter(isOptional);
  return Object.fromEntries(keys.map(({ name }) => [name, undefined]));
}

/** Every optional key that a program can reach from the exports, and pass in: `{ name, line, takesUndefined }`. */
export function optionalInputs() {
  const found = new Map();
  const seen = new Set();

  // What a function takes travels the other way than the function does.
  function visit(type, isInput) {
    // A generic type makes ever new instances of itself, so it is known by its declaration.
    const identity = `${isInput} ${type.symbol && isOurs(type.symbol) ? declaredAt(type) : type.id}`;
    if (seen.has(identity)) return;
    seen.add(identity);
    if (type.isUnionOrIntersection()) return type.types.forEach((each) => visit(each, isInput));
    if (type.symbol && !isOurs(type.symbol) && !(type.objectFlags & ts.ObjectFlags.Mapped)) {
      const isGeneric = type.objectFlags & ts.ObjectFlags.Reference;
      return isGeneric && checker.getTypeArguments(type).forEach((each) => visit(each, isInput));
    }
    for (const signature of [...type.getCallSignatures(), ...type.getConstructSignatures()]) {
      for (const parameter of signature.parameters) visit(checker.getTypeOfSymbol(parameter), !isInput);
      visit(signature.getReturnType(), isInput);
    }
    for (const property of checker.getPropertiesOfType(type).filter(isOurs)) {
      if (isInput && isOptional(property)) note(property);
      visit(checker.getTypeOfSymbol(property), isInput);
    }
  }

  function note(property) {
    const line = source.getLineAndCharacterOfPosition(property.declarations[0].getStart()).line + 1;
    const type = checker.getTypeOfSymbol(property);
    // The compiler has a second kind of `undefined`, which stands for a key that is missing.
    const takesUndefined = (type.isUnion() ? type.types : [type]).some(
      (each) => each === checker.getUndefinedType() || each.flags & ts.TypeFlags.Unknown,
    );
    found.set(`${line} ${property.name} ${takesUndefined}`, { name: property.name, line, takesUndefined });
  }

  for (const value of exported.filter(({ flags }) => flags & ts.SymbolFlags.Value)) {
    visit(checker.getTypeOfSymbol(value), false);
  }
  return [...found.values()];
}

function declaredAt(type) {
  if (type.objectFlags & ts.ObjectFlags.Mapped) return type.id;
  // A class and its instances share a declaration.
  return `at ${type.symbol.declarations[0].pos} ${type.getConstructSignatures().length}`;
}
