package expr

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/limits"
)

// ErrTooDeep is JSON that nests deeper than users' JSON may.
var ErrTooDeep = fmt.Errorf("is nested more than %d levels deep", limits.JSONDepth)

// ErrRepeatedMember is JSON in which one object has a name twice. Readers differ on which one counts.
var ErrRepeatedMember = errors.New("has a member twice")

// ReadToken is decoder.ReadToken, but fails with ErrTooDeep.
func ReadToken(decoder *jsontext.Decoder) (jsontext.Token, error) {
	token, err := decoder.ReadToken()
	if err == nil && decoder.StackDepth() > limits.JSONDepth {
		err = ErrTooDeep
	}
	return token, err
}

// ReadName reports whether the string that the decoder just read was a member's name.
func ReadName(decoder *jsontext.Decoder) bool {
	parent, length := decoder.StackIndex(decoder.StackDepth())
	return parent == '{' && length%2 == 1
}

// ReadJSON checks and compacts one JSON value as another program wrote it. A
// byte-order mark is dropped, and half of a surrogate pair, which is how
// JavaScript writes an emoji that was cut in two, becomes U+FFFD. The error
// continues a sentence ("the message …"), and quotes no value.
func ReadJSON(source []byte, options ...jsontext.Options) (jsontext.Value, error) {
	source = bytes.TrimPrefix(source, []byte("\ufeff"))
	if !utf8.Valid(source) {
		return nil, errors.New("is not valid UTF-8")
	}
	options = append(options, jsontext.AllowInvalidUTF8(true))
	out := bytes.NewBuffer(make([]byte, 0, len(source)+1))
	decoder := jsontext.NewDecoder(bytes.NewBuffer(source), options...)
	encoder := jsontext.NewEncoder(out, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for done := false; !done; done = decoder.StackDepth() == 0 {
		token, err := ReadToken(decoder)
		if err == nil {
			err = encoder.WriteToken(token)
		}
		if err != nil {
			return nil, explainJSON(err, decoder)
		}
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("goes on after its JSON ends, at byte %d", decoder.InputOffset())
	}
	return bytes.TrimSpace(out.Bytes()), nil
}

func explainJSON(err error, decoder *jsontext.Decoder) error {
	syntax, _ := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, ErrTooDeep):
		return err
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("%w, at byte %d", ErrRepeatedMember, syntax.ByteOffset)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("ends before its JSON does")
	default:
		return fmt.Errorf("is not valid JSON after byte %d", decoder.InputOffset())
	}
}
