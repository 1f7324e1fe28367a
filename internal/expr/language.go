package expr

import (
	"sync"

	"cel.dev/cel-go/cel"
	celenv "cel.dev/cel-go/common/env"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
)

const (
	maxSourceLength = 4096
	maxNesting      = 64
	maxRangeLength  = 100_000
)

// language is our dialect of CEL. Waiting runs evaluate expressions that were
// written for an earlier release, so testdata/dialect.txt freezes its meaning,
// and each extension is held at a version.
var language = sync.OnceValues(func() (*cel.Env, error) {
	standard := celenv.NewLibrarySubset()
	var operatorDeclarations []cel.EnvOption
	for name, apply := range arithmetic {
		standard.AddExcludedFunctions(celenv.NewFunction(name))
		operatorDeclarations = append(operatorDeclarations, cel.Function(name,
			cel.Overload("any"+name, []*cel.Type{cel.DynType, cel.DynType}, cel.DynType, cel.BinaryBinding(apply))))
	}
	anyType := cel.TypeParamType("T")
	options := append([]cel.EnvOption{cel.StdLib(cel.StdLibSubset(standard))}, operatorDeclarations...)
	options = append(options,
		cel.OptionalTypes(cel.OptionalTypesVersion(4)),
		ext.Strings(ext.StringsVersion(5)), ext.Math(ext.MathVersion(3)), ext.Encoders(ext.EncodersVersion(0)),
		ext.Lists(ext.ListsVersion(2), ext.ListsMaxRangeSize(maxRangeLength)),
		cel.Function("sum", cel.MemberOverload("list_sum", []*cel.Type{cel.ListType(cel.DynType)}, cel.DynType, cel.UnaryBinding(sum))),
		cel.Function("json.decode", cel.Overload("json_decode", []*cel.Type{cel.StringType}, cel.DynType, cel.UnaryBinding(decodeJSON))),
		cel.Function("json.encode", cel.Overload("json_encode", []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(encodeJSON))),
		cel.Function(weighFunction, cel.Overload("weigh", []*cel.Type{anyType}, anyType,
			cel.UnaryBinding(func(v ref.Val) ref.Val { return v }))),
		cel.Function(alignFunction, cel.Overload("align", []*cel.Type{anyType}, anyType, cel.UnaryBinding(align))),
		cel.Function(indexFunction, cel.Overload("as_index", []*cel.Type{anyType}, anyType, cel.UnaryBinding(asIndex))),
		cel.Function(memberFunction, cel.Overload("optional_member", []*cel.Type{cel.DynType, cel.DynType}, cel.OptionalType(cel.DynType),
			cel.BinaryBinding(optionalMember))),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(maxSourceLength),
		cel.ParserRecursionLimit(maxNesting),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	)
	for _, root := range roots {
		options = append(options, cel.Variable(string(root), cel.DynType))
	}
	return cel.NewCustomEnv(options...)
})
