package host

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/wophost/wophost/internal/textfile"
)

const certificateLife = time.Minute

// certificate rereads its files now and then, so that a renewal needs no restart.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	readAt  time.Time
}

func loadCertificate(certFile, keyFile string, log *slog.Logger) (*certificate, error) {
	c := &certificate{certFile: certFile, keyFile: keyFile, log: log}
	return c, c.read()
}

func (c *certificate) read() error {
	c.readAt = time.Now()
	pair, err := c.readPair()
	if err != nil {
		return fmt.Errorf("load --tls-cert %s and --tls-key %s: %w", c.certFile, c.keyFile, err)
	}
	c.current = &pair
	return nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) > certificateLife {
		if err := c.read(); err != nil {
			c.log.Error("keeping the previous certificate", "error", err)
		}
	}
	return c.current, nil
}

func (c *certificate) readPair() (tls.Certificate, error) {
	chain, err := textfile.Read(c.certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := textfile.Read(c.keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(chain, key)
}
