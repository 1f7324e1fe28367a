package fetch

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wophost/wophost/internal/clip"
	"github.com/wophost/wophost/internal/egress"
	"github.com/wophost/wophost/internal/expr"
)

// content is a response's body, decoded as its headers declare. At most one field is set.
type content struct {
	json   jsontext.Value
	text   string
	binary []byte
}

var (
	jsonType = regexp.MustCompile(`[/+](x-)?json$|/x-amz-json-`)
	textType = regexp.MustCompile(`^text/|[/+](xml|yaml|x-ndjson|x-www-form-urlencoded)$`)
)

// parseContentType gives an empty media type for one that cannot be read.
func parseContentType(contentType string) (media, charset string) {
	media, parameters, _ := mime.ParseMediaType(contentType)
	return media, parameters["charset"]
}

// decodeContent fails for a body that is not what its headers say. The error
// continues "its body …", and the content is then whatever text could be read.
func decodeContent(header http.Header, body []byte) (content, error) {
	if len(body) == 0 {
		return content{}, nil
	}
	body, err := decompress(header.Get("Content-Encoding"), body)
	if err != nil {
		return content{}, err
	}
	media, charset := parseContentType(header.Get(contentTypeHeader))
	isJSON := jsonType.MatchString(media)
	if !isJSON && !textType.MatchString(media) && !utf8.Valid(body) && (charset == "" || charset == "binary") {
		return content{binary: body}, nil
	}
	text, err := decodeText(charset, body)
	if err != nil || !isJSON {
		return content{text: string(text)}, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return content{}, nil
	}
	parsed, err := expr.ReadJSON(text)
	if err != nil {
		return content{text: string(text)}, fmt.Errorf("is declared as JSON and %w", err)
	}
	return content{json: parsed}, nil
}

// decompress is for a service that compresses although the request asked it not to.
func decompress(coding string, body []byte) ([]byte, error) {
	var reader io.Reader
	var err error
	switch strings.ToLower(coding) {
	case "", "identity":
		return body, nil
	case "gzip", "x-gzip":
		reader, err = gzip.NewReader(bytes.NewReader(body))
	case "deflate":
		reader, err = zlib.NewReader(bytes.NewReader(body))
	default:
		return nil, errors.New("has a Content-Encoding other than gzip and deflate")
	}
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(reader, egress.DefaultBody+1))
	}
	switch {
	case err != nil:
		return nil, errors.New("is not compressed as its Content-Encoding says")
	case len(body) > egress.DefaultBody:
		return nil, errors.New("is larger than 1 MiB once it is decompressed")
	}
	return body, nil
}

func decodeText(charset string, body []byte) ([]byte, error) {
	var decoder transform.Transformer = transform.Nop
	if charset != "" {
		encoding, err := htmlindex.Get(charset)
		if err != nil {
			return body, errors.New("has a charset that is not known")
		}
		decoder = encoding.NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(decoder), body)
	// A decoder writes U+FFFD for what it cannot read.
	replacement := []byte("\ufffd")
	if err != nil || !utf8.Valid(text) || bytes.Count(text, replacement) > bytes.Count(body, replacement) {
		return text, errors.New("is not valid text in the charset that it declares, or in UTF-8 if it declares none")
	}
	return text, nil
}

const maxReasonBytes = 500

// reason is the start of a refusal's body, masked and on one line.
func reason(body expr.Value) string {
	if body.Real.Kind() == 'n' {
		return ""
	}
	text := clip.Bytes(expr.Plain(body.Logged()).Text(), 8*maxReasonBytes)
	words := strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || 0x7f <= r && r <= 0x9f })
	return clip.Bytes(strings.Join(words, " "), maxReasonBytes)
}
