package fetch

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow"
)

// compileFields lays out a query or a form. Each field begins with &.
func compileFields(spec workflow.NodeSpec, fields map[string]jsontext.Value, where place, parent string, path ...string) (l template) {
	for _, member := range slices.Sorted(maps.Keys(fields)) {
		name, at := fieldName(parent, member), append(slices.Clip(path), member)
		var nested map[string]jsontext.Value
		if text, ok := secretText(spec, fields[member], inQuery, at...); ok {
			l = append(append(l, part{literal: "&" + url.QueryEscape(name) + "="}), text.escapeLiterals(url.QueryEscape)...)
		} else if where == asFormField && mentionsSecret(spec, fields[member]) && json.Unmarshal(fields[member], &nested) == nil {
			l = append(l, compileFields(spec, nested, where, name, at...)...)
		} else if value := spec.Template(fields[member], at...); value != nil {
			l = append(l, part{source: value, place: where, field: name})
		}
	}
	return l
}

// fieldName spells a nested member as payment services and web frameworks read it: metadata[order].
func fieldName(parent, member string) string {
	if parent == "" {
		return member
	}
	return parent + "[" + member + "]"
}

// fieldWriter encodes the fields of a query or a form. Null is left out.
type fieldWriter struct {
	strings.Builder
	part
}

// errEmptyList is for a request that changes something. Without its ids, DELETE /users would mean all of them.
func errEmptyList(name string) error {
	return fmt.Errorf("for %s holds an empty list, which would be sent as no field at all, and a service may take that for everything or for no change; "+
		"skip the call with a condition such as size(ids) > 0 or, to leave the field out, write ${size(ids) > 0 ? ids : null}", name)
}

// errNullField is the same for DELETE /events?userId=… with no userId.
func errNullField(name string) error {
	return fmt.Errorf("for %s is null, which would be sent as no field at all, and a service may take that for everything; "+
		"skip the call with a condition such as has(user.id) or, to leave the field out, write ${user.?id.orValue(null)}", name)
}

// guardFields keeps a call that acts from losing a filter to a value that is missing. A form says
// what to write, as JSON does, unless it is that of a DELETE.
func (f *node) guardFields() {
	isDelete := f.method == http.MethodDelete
	for _, parts := range []template{f.url, f.query, f.body} {
		for i := range parts {
			p := &parts[i]
			p.keepsLists, p.needsText = true, isDelete && (p.place == inQuery || p.place == asQueryField)
			if value, is := p.source.(*expr.Template); is && (p.place == asQueryField || isDelete && p.place == asFormField) {
				p.needsValue = !value.WritesNull()
			}
		}
	}
}

func (w *fieldWriter) write(name string, v jsontext.Value) error {
	switch {
	case w.needsText && string(v) == `""`:
		return errEmptyFilter
	case v.Kind() != 'n':
		w.WriteString("&" + url.QueryEscape(name) + "=" + url.QueryEscape(expr.Plain(v).Text()))
	case w.needsValue:
		return errNullField(name)
	}
	if w.Len() > maxRequestBytes {
		return errRequestTooLarge
	}
	return nil
}

func isNested(v jsontext.Value) bool { return v.Kind() == '{' || v.Kind() == '[' }

// fillField repeats the name for each item of a list. A form spells out what is
// nested deeper; a query, where services expect JSON, does not.
func (p part) fillField(v jsontext.Value) (string, error) {
	if p.field == "" && v.Kind() != '{' {
		return "", errors.New("that is a whole form must be an object, not " + expr.Describe(v))
	}
	items := []jsontext.Value{v}
	if v.Kind() == '[' {
		items = nil
		if err := json.Unmarshal(v, &items); err != nil {
			return "", errors.New("is not valid JSON")
		}
	}
	w := fieldWriter{part: p}
	if p.place == asFormField && slices.ContainsFunc(items, isNested) {
		err := w.writeNested(p.field, v)
		return w.String(), err
	}
	for _, item := range items {
		if err := w.write(p.field, item); err != nil {
			return "", err
		}
	}
	if w.keepsLists && v.Kind() == '[' && w.Len() == 0 {
		return "", errEmptyList(p.field)
	}
	return w.String(), nil
}

func (w *fieldWriter) writeNested(name string, v jsontext.Value) error {
	// Each member copies its parent's name, even one that is null and writes nothing.
	const maxNameBytes = 1024
	if len(name) > maxNameBytes {
		return errors.New("in a form makes a field whose name is longer than 1,024 bytes")
	}
	if !isNested(v) {
		return w.write(name, v)
	}
	decoder, before := jsontext.NewDecoder(bytes.NewBuffer(v)), w.Len()
	_, err := decoder.ReadToken()
	for i := 0; err == nil && decoder.PeekKind() != '}' && decoder.PeekKind() != ']'; i++ {
		member := strconv.Itoa(i)
		if v.Kind() == '{' {
			token, err := decoder.ReadToken()
			if err != nil {
				return err
			}
			member = token.String()
		}
		// Data must not name a field outside its own object, as "a][b" would.
		if strings.ContainsAny(member, "[]") && name != "" {
			return errors.New("in a form cannot have a member with a bracket in its name")
		}
		var value jsontext.Value
		if value, err = decoder.ReadValue(); err == nil {
			err = w.writeNested(fieldName(name, member), value)
		}
	}
	if err == nil && w.keepsLists && v.Kind() == '[' && w.Len() == before {
		return errEmptyList(cmp.Or(w.field, "the form"))
	}
	return err
}
