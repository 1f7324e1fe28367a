package effects

import (
	"bytes"
	"crypto/sha256"
	"regexp"
)

var trailingZeros = regexp.MustCompile(`\d\.\d*0\b`)

// maxRespelt bounds the numbers that are tried both ways, since each doubles the work.
const maxRespelt = 6

// isFormat1Digest reports whether the first release could have stored the digest
// for this request. It hashed the request's bytes, and its expressions wrote 10.50
// as 10.5 unless they only named it. Which did is not recorded, so each is tried.
func isFormat1Digest(digest, request []byte) bool {
	numbers := trailingZeros.FindAllIndex(request, -1)
	// Those past the limit go the way of the last that is within it.
	for shortened := range 1 << min(len(numbers), maxRespelt) {
		hash, copied := sha256.New(), 0
		for i, number := range numbers {
			if shortened>>min(i, maxRespelt-1)&1 == 1 {
				hash.Write(request[copied:number[0]])
				hash.Write(bytes.TrimSuffix(bytes.TrimRight(request[number[0]:number[1]], "0"), []byte(".")))
				copied = number[1]
			}
		}
		if hash.Write(request[copied:]); bytes.Equal(hash.Sum(nil), digest) {
			return true
		}
	}
	return false
}
