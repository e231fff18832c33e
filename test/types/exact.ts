type Same<A, B> =
  (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/** `typeOf(value).is<T>(true)` compiles only if the value's type is exactly T, and not `any`. */
export declare function typeOf<Actual>(value: Actual): {
  is<Expected>(same: Same<Actual, Expected>): void;
};
