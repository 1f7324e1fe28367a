package effects

import (
	"crypto/sha256"
	"testing"
)

func TestAFormat1DigestMatchesNumbersThatNowKeepTheirForm(t *testing.T) {
	const request = `{"named":10.50,"defaulted":20.00,"count":100}`
	for stored, want := range map[string]bool{
		request: true,
		`{"named":10.50,"defaulted":20,"count":100}`: true,
		`{"named":10.5,"defaulted":20,"count":100}`:  true,
		`{"named":10.50,"defaulted":2,"count":100}`:  false,
		`{"named":10.50,"defaulted":20,"count":1}`:   false,
	} {
		if digest := sha256.Sum256([]byte(stored)); isFormat1Digest(digest[:], []byte(request)) != want {
			t.Errorf("%s: want %v", stored, want)
		}
	}
}
