package mount

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAMessageReservesMemoryForWhatTheSDKDecodes(t *testing.T) {
	large := `{"items":[` + strings.Repeat(`{},`, 10_000) + `{}]}`
	for member, isDecoded := range map[string]bool{"_meta": true, "arguments": false} {
		var reserved int64
		full := errors.New("no room")
		err := new(Mount).Serve(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/mcp", nil), Request{
			Body: []byte(`{"jsonrpc":"2.0","id":1,"method":"ping","params":{"` + member + `":` + large + `}}`),
			Reserve: func(bytes int64) error {
				reserved = bytes
				return full
			},
		})
		if !errors.Is(err, full) || reserved > int64(len(large)) != isDecoded {
			t.Errorf("a large %s reserved %d bytes: %v", member, reserved, err)
		}
	}
}
