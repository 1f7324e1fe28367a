package expr

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"
)

func fromJSON(v jsontext.Value) ref.Val { return fromValue(Plain(v), nil) }

// fromValue puts an error in place of each string that a secret was taken out
// of, so that only an expression which reads that string fails.
func fromValue(v Value, reached parts) ref.Val {
	dec := borrowDecoder(orNull(v.Real))
	defer dec.release()
	value, err := dec.readCEL(v.HoldsScrubbed(), reached)
	if err != nil {
		return types.NewErr("a value is not valid JSON")
	}
	return value
}

func (d *decoder) readCEL(isScrubbed bool, reached parts) (ref.Val, error) {
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	kind := token.Kind()
	switch kind {
	case 'n':
		return types.NullValue, nil
	case 't', 'f':
		return types.Bool(token.Bool()), nil
	case '"':
		if isScrubbed && strings.Contains(token.String(), Scrubbed) {
			return types.WrapErr(ErrScrubbed), nil
		}
		return types.String(token.String()), nil
	case '0':
		return fromNumber(token.String()), nil
	}
	var children []ref.Val
	for !d.atEnd() {
		var inner parts
		if kind == '{' {
			token, err := d.ReadToken()
			if err != nil {
				return nil, err
			}
			name, isReached := token.String(), false
			if inner, isReached = reached.member(name); !isReached {
				if _, err := d.ReadValue(); err != nil {
					return nil, err
				}
				continue
			}
			children = append(children, types.String(name))
		}
		child, err := d.readCEL(isScrubbed, inner)
		if err != nil {
			return nil, err
		}
		children = append(children, child)
	}
	if _, err := d.ReadToken(); err != nil {
		return nil, err
	}
	if kind == '[' {
		return types.NewRefValList(types.DefaultTypeAdapter, children), nil
	}
	return newObject(children), nil
}

// object is a map that iterates in document order, so that evaluating the same
// expression twice gives the same result.
type object struct {
	traits.Mapper
	names []ref.Val
}

// newObject takes names and values in turn.
func newObject(pairs []ref.Val) *object {
	members := make(map[ref.Val]ref.Val, len(pairs)/2)
	names := make([]ref.Val, 0, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		if _, repeated := members[pair[0]]; !repeated {
			names = append(names, pair[0])
		}
		members[pair[0]] = pair[1]
	}
	return &object{Mapper: types.NewRefValMap(types.DefaultTypeAdapter, members), names: names}
}

func (o *object) Iterator() traits.Iterator {
	return types.NewRefValList(types.DefaultTypeAdapter, o.names).Iterator()
}

func elements(v traits.Iterable) []ref.Val {
	var all []ref.Val
	for it := v.Iterator(); it.HasNext() == types.True; {
		all = append(all, it.Next())
	}
	return all
}

func appendJSON(out []byte, v ref.Val) ([]byte, error) {
	if len(out) > MaxResultBytes {
		return nil, errTooLarge
	}
	switch v := v.(type) {
	case types.Null:
		return append(out, nullJSON...), nil
	case types.Bool:
		return strconv.AppendBool(out, bool(v)), nil
	case types.Int:
		return strconv.AppendInt(out, int64(v), 10), nil
	case types.Uint, types.Double, decimal:
		text, err := numberText(v)
		return append(out, text...), err
	case *types.Err:
		return nil, v
	case types.String:
		return appendQuoted(out, string(v)), nil
	case types.Bytes:
		return appendQuoted(out, base64.StdEncoding.EncodeToString(v)), nil
	case types.Timestamp, types.Duration:
		return appendJSON(out, v.ConvertToType(types.StringType))
	case *types.Optional:
		if !v.HasValue() {
			return append(out, nullJSON...), nil
		}
		return appendJSON(out, v.GetValue())
	case traits.Mapper:
		return appendObject(out, v)
	case traits.Lister:
		return appendArray(out, v)
	default:
		return nil, fmt.Errorf("a value of type %s has no JSON form", v.Type().TypeName())
	}
}

func appendArray(out []byte, list traits.Lister) (_ []byte, err error) {
	out = append(out, '[')
	for i, item := range elements(list) {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendJSON(out, item); err != nil {
			return nil, err
		}
	}
	return append(out, ']'), nil
}

func appendObject(out []byte, members traits.Mapper) (_ []byte, err error) {
	names := elements(members)
	if slices.ContainsFunc(names, func(name ref.Val) bool { return name.Type() != types.StringType }) {
		return nil, errors.New("a map in a result needs strings as its keys")
	}
	if _, ordered := members.(*object); !ordered {
		slices.SortFunc(names, func(a, b ref.Val) int { return cmp.Compare(a.(types.String), b.(types.String)) })
	}
	out = append(out, '{')
	for i, name := range names {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(appendQuoted(out, string(name.(types.String))), ':')
		if out, err = appendJSON(out, members.Get(name)); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}
