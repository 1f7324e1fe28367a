package main

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"regexp"
)

// session is a browser at the console.
type session struct {
	*client
	cookie, csrf string
}

var (
	csrfField     = regexp.MustCompile(`name="csrf" value="([^"]+)"`)
	sessionCookie = regexp.MustCompile(`wophost-session=[^;]+`)
)

// visitor returns a session that has been shown the sign-in form.
func (t *tenant) visitor() (*session, error) {
	s := &session{client: newClient(t.address, "")}
	return s, s.readToken()
}

func (t *tenant) signIn() (*session, error) {
	s, err := t.visitor()
	if err != nil {
		return s, err
	}
	if err := s.submit("/console/sign-in", url.Values{"key": {t.key}}, http.StatusSeeOther); err != nil {
		return s, err
	}
	return s, s.readToken()
}

func (s *session) readToken() error {
	page, err := s.send(request{method: http.MethodGet, path: "/console/workflows", want: http.StatusOK})
	if err != nil {
		return err
	}
	field := csrfField.FindSubmatch(page)
	if field == nil {
		return errors.New("a console page has no form token")
	}
	s.csrf = string(field[1])
	return nil
}

func (s *session) send(r request) ([]byte, error) {
	r.header = map[string]string{"Cookie": s.cookie}
	page, err := s.do(r)
	if cookie := sessionCookie.Find(s.response.Header.PeekCookie("wophost-session")); cookie != nil {
		s.cookie = string(cookie)
	}
	return page, err
}

// visit fails if it is shown the sign-in form in place of the page.
func (s *session) visit(path string) error {
	page, err := s.send(request{method: http.MethodGet, path: path, want: http.StatusOK})
	if err == nil && bytes.Contains(page, []byte(`/console/sign-in"`)) {
		err = errors.New("the console asked to sign in again")
	}
	return err
}

func (s *session) submit(path string, form url.Values, want int) error {
	form.Set("csrf", s.csrf)
	_, err := s.send(request{method: http.MethodPost, path: path, body: form.Encode(), mediaType: "application/x-www-form-urlencoded", want: want})
	return err
}
