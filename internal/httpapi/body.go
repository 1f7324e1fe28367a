package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wophost/wophost/internal/fault"
)

const (
	maxBodyBytes = 1 << 20
	// usualBodyBytes is the most memory that is set aside on a client's word.
	usualBodyBytes = 4 << 10
	jsonType       = "application/json"
)

var errBodyTooLarge = fault.New(fault.PayloadTooLarge, "the request body is over the limit of 1 MiB").
	With(fault.Details{Limit: maxBodyBytes})

// readBody takes the body as it was sent, if the operation has one.
func (s *Server) readBody(c *call) (err error) {
	if c.op.body == nil || c.request.ContentLength == 0 {
		return nil
	}
	if c.request.ContentLength > maxBodyBytes {
		// A client that is still sending when the connection closes sees a reset, and not why.
		if c.request.ContentLength <= 8*maxBodyBytes && c.request.Header.Get("Expect") == "" {
			_, _ = io.Copy(io.Discard, c.request.Body)
		}
		return errBodyTooLarge
	}
	if length := c.request.ContentLength; length > 0 && length <= usualBodyBytes {
		c.body = make([]byte, length)
		_, err = io.ReadFull(c.request.Body, c.body)
	} else {
		c.body, err = io.ReadAll(http.MaxBytesReader(c.response.Writer, &meteredBody{ReadCloser: c.request.Body, call: c}, maxBodyBytes))
	}
	switch _, isTooLarge := errors.AsType[*http.MaxBytesError](err); {
	case isTooLarge:
		return errBodyTooLarge
	case errors.Is(err, errNoRoomForBody):
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fault.New(fault.Validation, fmt.Sprintf("the request body did not arrive within %s", s.ClientTimeout))
	case err != nil:
		return fault.New(fault.Validation, "the request body was cut short")
	case len(c.body) == 0:
		return nil
	}
	return c.checkMediaType()
}

// checkMediaType ignores a charset parameter: JSON has none, and is UTF-8.
func (c *call) checkMediaType() error {
	if coding := c.request.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return fault.New(fault.UnsupportedMediaType, "send the request body without a Content-Encoding")
	}
	mediaType, _, _ := strings.Cut(c.request.Header.Get("Content-Type"), ";")
	mediaType = strings.ToLower(strings.TrimSpace(mediaType))
	if c.op.body.Content.Get(mediaType) != nil {
		return nil
	}
	supported := slices.Sorted(maps.Keys(c.op.body.Content))
	message := fmt.Sprintf("Content-Type must be %s, not %q", strings.Join(supported, " or "), excerpt(mediaType))
	return fault.New(fault.UnsupportedMediaType, message).With(fault.Details{Supported: supported})
}

// decodeBody checks the JSON body against its schema and fills into. An
// optional body that is left out counts as {}. Users' JSON comes out compact.
func (c *call) decodeBody(into any) error {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), c.body)
	if err != nil {
		return malformed(err)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		if c.op.body.Required {
			return fault.New(fault.Validation, "this request needs a JSON body")
		}
		text = []byte("{}")
	}
	schema := c.op.body.Content[jsonType].Schema.Value
	value, err := outlineOf(text, schema)
	if err != nil {
		return err
	}
	if err := validate(schema, value, ""); err != nil {
		return err
	}
	c.body = text
	if bytes.ContainsAny(text, " \t\r\n") {
		if err := (*jsontext.Value)(&c.body).Compact(); err != nil {
			return err
		}
	}
	// Duplicates were looked for above.
	err = json.Unmarshal(c.body, into, jsontext.AllowDuplicateNames(true))
	if mismatch, ok := errors.AsType[*json.SemanticError](err); ok {
		return unreadable(mismatch)
	}
	return err
}

// unreadable explains a value that fits its schema but not its Go type.
func unreadable(mismatch *json.SemanticError) error {
	complaint := "is not a valid value"
	if known, ok := errors.AsType[*fault.Error](mismatch); ok {
		complaint = "is invalid: " + known.Message
	} else if mismatch.JSONKind == '0' {
		complaint = "must be a whole number in plain digits that fits in 64 bits"
	}
	return about(slices.Collect(mismatch.JSONPointer.Tokens()), complaint, fault.New(fault.Validation, ""))
}

func malformed(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, errTooDeep):
		return errTooDeep
	case !ok:
		return fault.New(fault.Validation, "the request body is not valid JSON text")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return about(slices.Collect(syntax.JSONPointer.Tokens()), "is given more than once", fault.New(fault.Validation, ""))
	}
	return fault.New(fault.Validation,
		fmt.Sprintf("the request body is not valid JSON: %s, at byte %d", excerpt(syntax.Err.Error()), syntax.ByteOffset))
}
