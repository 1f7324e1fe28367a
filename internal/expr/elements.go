package expr

import "github.com/go-json-experiment/json/jsontext"

// Elements splits an array into its elements, each with its own masking. It undoes Array.
func (v Value) Elements() (elements []Value) {
	if v.Real.Kind() != '[' {
		return nil
	}
	eachChild(v.Real, func(_ string, element jsontext.Value) bool {
		elements = append(elements, Derived(Plain(element), v))
		return true
	})
	i := 0
	eachChild(v.Shown, func(_ string, shown jsontext.Value) bool {
		if i < len(elements) {
			elements[i] = masked(elements[i].Real, shown)
		}
		i++
		return true
	})
	return elements
}
