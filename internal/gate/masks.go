package gate

import (
	"bytes"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/expr"
)

// applyEdit returns the artifact as edited by someone who saw only its shown
// form. A mask left in place gets its real value back, and a value typed over
// a mask is as sensitive as the one it replaces. An edit is refused when a
// mask has moved, since nothing then says which value it stands for.
func applyEdit(artifact expr.Value, edited jsontext.Value, quorum int) (expr.Value, error) {
	if !artifact.IsSensitive() {
		return expr.Plain(edited), nil
	}
	return editor{decidesAlone: quorum == 1}.restore(artifact, edited)
}

type editor struct {
	// decidesAlone is false when others must approve the edit, and so must be able to see it.
	decidesAlone bool
}

func movedMask() error {
	return invalid("editedArtifactData", "parts of this artifact are hidden as "+expr.Redacted+
		"; leave each where it is, replace it whole or remove it. In a list, keep the items with hidden parts in place and change only one of them")
}

func (e editor) restore(original expr.Value, edited jsontext.Value) (expr.Value, error) {
	switch {
	case original.Real != nil && expr.Equal(original.Logged(), edited):
		return original, nil
	case original.Shown.Kind() == '{' && edited.Kind() == '{':
		return e.restoreObject(original, edited)
	case original.Shown.Kind() == '[' && edited.Kind() == '[':
		return e.restoreArray(original, edited)
	case holdsMask(edited):
		return expr.Value{}, movedMask()
	case original.IsSensitive() && !e.decidesAlone:
		return expr.Value{}, invalid("editedArtifactData", "a part hidden as "+expr.Redacted+
			" cannot be replaced here, because the other approvers would not see the change; leave it or remove it")
	case original.IsSensitive():
		return expr.Sensitive(edited), nil
	default:
		return expr.Plain(edited), nil
	}
}

func (e editor) restoreObject(original expr.Value, edited jsontext.Value) (expr.Value, error) {
	before, err := original.Members()
	if err != nil {
		return expr.Value{}, err
	}
	after, err := expr.Plain(edited).Members()
	if err != nil {
		return expr.Value{}, err
	}
	for name, member := range after {
		if after[name], err = e.restore(before[name], member.Real); err != nil {
			return expr.Value{}, err
		}
	}
	return after.Object(), nil
}

// restoreArray pairs items by position. That is safe only if no item with a
// mask can have shifted: the list is no shorter, and at most one of them differs.
func (e editor) restoreArray(original expr.Value, edited jsontext.Value) (expr.Value, error) {
	var actual, shown, after []jsontext.Value
	if err := errors.Join(json.Unmarshal(original.Real, &actual), json.Unmarshal(original.Shown, &shown), json.Unmarshal(edited, &after)); err != nil {
		return expr.Value{}, err
	}
	logged, changed := make([]jsontext.Value, len(after)), 0
	for i, item := range after {
		var before expr.Value
		if i < len(shown) {
			if before = expr.Plain(actual[i]); !bytes.Equal(actual[i], shown[i]) {
				before.Shown = shown[i]
			}
		}
		if before.IsSensitive() && !expr.Equal(before.Shown, item) {
			changed++
		}
		restored, err := e.restore(before, item)
		if err != nil {
			return expr.Value{}, err
		}
		after[i], logged[i] = restored.Real, restored.Logged()
	}
	if (changed > 1 || len(after) < len(shown)) && holdsMask(edited) {
		return expr.Value{}, movedMask()
	}
	var result expr.Value
	var realErr, shownErr error
	result.Real, realErr = json.Marshal(after)
	result.Shown, shownErr = json.Marshal(logged)
	return result, errors.Join(realErr, shownErr)
}

func holdsMask(value jsontext.Value) bool {
	return holdsToken(value, func(token jsontext.Token) bool {
		return token.Kind() == '"' && strings.Contains(token.String(), expr.Redacted)
	})
}

func holdsToken(value jsontext.Value, matches func(jsontext.Token) bool) bool {
	for decoder := jsontext.NewDecoder(bytes.NewReader(value)); ; {
		token, err := decoder.ReadToken()
		if err != nil {
			return false
		}
		if matches(token) {
			return true
		}
	}
}
