// Package verify checks a delivery as a receiver should, with only the standard library.
package verify

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// Verify takes the body exactly as it was received.
func Verify(secret string, header http.Header, body []byte, now time.Time) bool {
	timestamp := header.Get("OpenWOP-Timestamp")
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > 5*time.Minute {
		return false
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "."))
	mac.Write(body)
	expected := fmt.Appendf(nil, "sha256=%x", mac.Sum(nil))
	return header.Get("OpenWOP-Signature-Algorithm") == "v1" &&
		hmac.Equal([]byte(header.Get("OpenWOP-Signature")), expected)
}
