package document

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/suggest"
)

// Decode fills the struct that target points to from an object, and reports
// whether everything fitted. Unlike a JSON decoder it goes on after a mistake.
//
// Fields are named by their json tags, and a key with no field is a mistake. A
// field of type *Item takes the value as it is; one tagged json:"-" takes the
// object itself. The tag `required:""` demands a value, and `enum:"a b"` one of
// those words; `doc:"..."` describes the key in the editors' schema. The tree is
// tidied to match: a null member is removed, and a scalar becomes what its
// field needs where that is beyond doubt.
//
// A stored document always fits. What no field can take is reported as unsafe,
// since it would otherwise be ignored.
func Decode(it *Item, target any, r *Report) bool {
	before := r.Count()
	r.decode(it, reflect.ValueOf(target).Elem())
	return r.Count() == before || r.Stored
}

var (
	itemType = reflect.TypeFor[*Item]()
	rawType  = reflect.TypeFor[jsontext.Value]()
)

func (r *Report) decode(it *Item, to reflect.Value) {
	switch target := to.Addr().Interface().(type) {
	case **Item:
		*target = it
		return
	case *jsontext.Value:
		*target = it.JSON()
		return
	case json.Unmarshaler, json.UnmarshalerFrom:
		r.unmarshal(it, target)
		return
	}
	switch to.Kind() {
	case reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		r.decode(it, to.Elem())
	case reflect.String:
		if r.expect(it, it.MakeText(), "text") {
			to.SetString(it.spelling)
		}
	case reflect.Bool:
		if r.expect(it, it.makeBool(), "true or false") {
			to.SetBool(it.kind == 't')
		}
	case reflect.Int, reflect.Int32, reflect.Int64:
		if n, ok := it.whole(); r.expect(it, ok && !to.OverflowInt(n), "a whole number") {
			to.SetInt(n)
		}
	case reflect.Float64:
		if r.expect(it, it.makeNumber(), "a number") {
			r.unmarshal(it, to.Addr().Interface())
		}
	case reflect.Slice:
		if r.expect(it, it.kind == '[', "a list") {
			to.Set(reflect.MakeSlice(to.Type(), len(it.Children), len(it.Children)))
			for i, element := range it.Children {
				r.decode(element, to.Index(i))
			}
		}
	case reflect.Map:
		if r.expect(it, it.kind == '{', "an object") {
			to.Set(reflect.MakeMapWithSize(to.Type(), len(it.Children)))
			for _, member := range it.Children {
				value := reflect.New(to.Type().Elem()).Elem()
				r.decode(member, value)
				to.SetMapIndex(reflect.ValueOf(member.Key).Convert(to.Type().Key()), value)
			}
		}
	case reflect.Struct:
		if r.expect(it, it.kind == '{', "an object") {
			r.decodeStruct(it, to)
		}
	default:
		r.unmarshal(it, to.Addr().Interface())
	}
}

func (r *Report) unmarshal(it *Item, target any) {
	err := json.Unmarshal(it.JSON(), target)
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.Err != nil {
		r.Unsafe(it.At(), "%v", semantic.Err)
	} else if err != nil {
		r.Unsafe(it.At(), "cannot be %s", it.describe())
	}
}

func (r *Report) expect(it *Item, fits bool, wanted string) bool {
	if !fits {
		r.Unsafe(it.At(), "must be %s, not %s", wanted, it.describe())
	}
	return fits
}

func (it *Item) describe() string {
	switch it.kind {
	case '"':
		return "the text " + Quote(it.spelling)
	case '0':
		return shorten(it.spelling)
	case '[':
		return "a list"
	default:
		return expr.Describe(jsontext.Value{byte(it.kind)})
	}
}

func (it *Item) makeBool() bool {
	switch strings.ToLower(it.spelling) {
	case "true", "yes", "on":
		it.kind = 't'
	case "false", "no", "off":
		it.kind = 'f'
	}
	return it.kind == 't' || it.kind == 'f'
}

func (it *Item) makeNumber() bool {
	if it.kind == '"' && yamlNumber.MatchString(it.spelling) {
		it.kind = '0'
	}
	return it.kind == '0'
}

// whole accepts 5000, 5000.0 and 5e3.
func (it *Item) whole() (int64, bool) {
	if !it.makeNumber() {
		return 0, false
	}
	if n, err := strconv.ParseInt(it.spelling, 10, 64); err == nil {
		return n, true
	}
	f, err := strconv.ParseFloat(it.spelling, 64)
	return int64(f), err == nil && f == math.Trunc(f) && math.Abs(f) <= 1<<53
}

// Shape lists the keys that Decode accepts for a struct type.
type Shape struct {
	Keys   []string
	Fields map[string]reflect.StructField
	self   []int
}

var shapes sync.Map

// ShapeOf describes a struct type.
func ShapeOf(t reflect.Type) Shape {
	if known, ok := shapes.Load(t); ok {
		return known.(Shape)
	}
	shape := Shape{Fields: map[string]reflect.StructField{}}
	for _, field := range reflect.VisibleFields(t) {
		switch key, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case key == "-" && field.Type == itemType:
			shape.self = field.Index
		case key != "" && key != "-" && field.IsExported():
			shape.Keys, shape.Fields[key] = append(shape.Keys, key), field
		}
	}
	shapes.Store(t, shape)
	return shape
}

func isScalar(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() != reflect.Struct && t.Kind() != reflect.Map && t.Kind() != reflect.Slice
}

func (r *Report) decodeStruct(it *Item, to reflect.Value) {
	shape := ShapeOf(to.Type())
	if shape.self != nil {
		to.FieldByIndex(shape.self).Set(reflect.ValueOf(it))
	}
	it.Children = slices.DeleteFunc(it.Children, func(member *Item) bool {
		field, known := shape.Fields[member.Key]
		if known && member.kind == 'n' && member.spelling == "" && isScalar(field.Type) {
			r.Add(member.At(), "has no value; give it one, or remove the key")
		}
		return known && member.kind == 'n' && field.Type != rawType
	})
	for _, member := range it.Children {
		field, known := shape.Fields[member.Key]
		if !known {
			if r.Full() {
				r.count++
				continue
			}
			r.Unsafe(member.At(), "%s", Unknown("key", member.Key, shape.Keys))
			// Reading on as if the key were right spares the author its knock-on errors.
			meant := suggest.Nearest(member.Key, shape.Keys)
			if meant == "" || r.Stored || it.Get(meant) != nil {
				continue
			}
			member.Key = meant
			new(Report).decode(member, to.FieldByIndex(shape.Fields[meant].Index))
			continue
		}
		r.decode(member, to.FieldByIndex(field.Index))
		if enum := strings.Fields(field.Tag.Get("enum")); len(enum) > 0 {
			for _, word := range append([]*Item{member}, member.Elements()...) {
				if word.kind == '"' && !slices.Contains(enum, word.spelling) {
					r.Unknown(word.At(), "value", word.spelling, enum)
				}
			}
		}
	}
	for _, key := range shape.Keys {
		if _, required := shape.Fields[key].Tag.Lookup("required"); !required {
			continue
		}
		if member := it.Get(key); member == nil {
			r.Add(it.At(), "the key %q is missing", key)
		} else if member.kind == '"' && member.spelling == "" {
			r.Add(member.At(), "cannot be empty")
		}
	}
}
