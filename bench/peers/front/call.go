package front

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
)

// CallBody is what each step of ThreeCalls posts.
const CallBody = `{"order":"o-1042","amount":125}`

// Go's default of two idle connections would have most calls open a new one.
var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// Call is one step of ThreeCalls. The receiver's certificate is in SSL_CERT_FILE.
func Call(ctx context.Context, url string) (string, error) {
	body, err := send(ctx, http.MethodPost, url, nil, []byte(CallBody))
	return string(body), err
}

func send(ctx context.Context, method, url string, header http.Header, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	maps.Copy(request.Header, header)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("the receiver answered %s: %.400s", response.Status, answer)
	}
	return answer, err
}
