package front

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// CallBody is what each step of ThreeCalls posts.
const CallBody = `{"order":"o-1042","amount":125}`

// Go's default of two idle connections would have most calls open a new one.
var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// Call is one step of ThreeCalls. The receiver's certificate is in SSL_CERT_FILE.
func Call(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(CallBody))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the receiver answered %s", response.Status)
	}
	return string(body), err
}
