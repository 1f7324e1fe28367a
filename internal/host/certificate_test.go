package host

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"math/big"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestCertificateIsRenewedWithoutARestart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "both.pem")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	issue := func(serial int64) {
		public, private, err := ed25519.GenerateKey(nil)
		must(err)
		template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
		leaf, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		must(err)
		key, err := x509.MarshalPKCS8PrivateKey(private)
		must(err)
		both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
		must(os.WriteFile(file, both, 0o600))
	}
	issue(1)
	c, err := loadCertificate(file, file, slog.New(slog.DiscardHandler))
	must(err)
	servedLater := func() int64 {
		c.readAt = c.readAt.Add(-certificateLife - time.Second)
		served, err := c.get(nil)
		must(err)
		return served.Leaf.SerialNumber.Int64()
	}

	must(os.WriteFile(file, []byte("half written"), 0o600))
	if serial := servedLater(); serial != 1 {
		t.Errorf("with a broken file it serves %d", serial)
	}
	issue(2)
	if serial := servedLater(); serial != 2 {
		t.Errorf("after the renewal it serves %d", serial)
	}
}
