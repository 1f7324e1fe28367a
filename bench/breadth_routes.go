package main

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strconv"
	"strings"
)

// consoleRoutes reads the console's routes from its source, since no page lists them.
func consoleRoutes() (routes []string, err error) {
	files, _ := filepath.Glob(filepath.Join(repository, "internal", "console", "*.go")) // the pattern is well formed
	constants := map[string]ast.Expr{}
	var patterns []ast.Expr
	for _, name := range files {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			switch n := node.(type) {
			case *ast.ValueSpec:
				for i, value := range n.Values {
					constants[n.Names[i].Name] = value
				}
			case *ast.CallExpr:
				switch types.ExprString(n.Fun) {
				case "r.open", "r.route", "r.mux.HandleFunc":
					patterns = append(patterns, n.Args[0])
				case "r.section", "r.setting":
					patterns = append(patterns, &ast.BinaryExpr{X: &ast.BasicLit{Value: `"GET "`}, Y: n.Args[1]})
				}
			}
		}
	}
	for _, pattern := range patterns {
		if route := textOf(pattern, constants); strings.Contains(route, " /") {
			routes = append(routes, route)
		}
	}
	if routes == nil {
		return nil, errors.New("found none of the console's routes; run this in bench/")
	}
	return routes, nil
}

// textOf works out a sum of constant strings. Any other part is empty.
func textOf(expression ast.Expr, constants map[string]ast.Expr) (text string) {
	switch e := expression.(type) {
	case *ast.BasicLit:
		text, _ = strconv.Unquote(e.Value)
	case *ast.Ident:
		text = textOf(constants[e.Name], constants)
	case *ast.BinaryExpr:
		text = textOf(e.X, constants) + textOf(e.Y, constants)
	}
	return text
}
