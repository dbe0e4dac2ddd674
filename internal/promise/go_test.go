package promise

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const (
	module = "github.com/klamm/klamm"
	root   = "../.."
)

func TestPromisedGoAPI(t *testing.T) {
	var public, lines []string
	for _, path := range goList(t, `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...") {
		if !slices.Contains(strings.Split(path, "/"), "internal") {
			public = append(public, path)
		}
	}
	for _, p := range load(t, public...) {
		for _, o := range exported(p) {
			for _, line := range describe(o) {
				lines = append(lines, strings.TrimPrefix(p.Path(), "github.com/klamm/")+": "+line)
			}
		}
	}
	Keep(t, "go.txt", lines)
}

// TestPromisedDriverProtocol leaves out the Go names of fields and constants, which no driver sees.
func TestPromisedDriverProtocol(t *testing.T) {
	var lines []string
	for _, o := range exported(load(t, module+"/internal/compat/protocol")[0]) {
		if c, ok := o.(*types.Const); ok {
			kind := c.Name()
			if named, ok := c.Type().(*types.Named); ok {
				kind = named.Obj().Name()
			}
			lines = append(lines, kind+" "+c.Val().ExactString())
		} else if message, ok := o.Type().Underlying().(*types.Struct); ok {
			for i := range message.NumFields() {
				lines = append(lines, fmt.Sprintf("%s.%s %s", o.Name(), reflect.StructTag(message.Tag(i)).Get("json"), spell(message.Field(i).Type(), o.Pkg())))
			}
		}
	}
	Keep(t, "driver.txt", lines)
}

// goList shares the build cache of the released binary, whatever this test is built with.
func goList(t *testing.T, format string, args ...string) []string {
	list := exec.Command("go", append([]string{"list", "-f", format}, args...)...)
	list.Dir, list.Env, list.Stderr = root, append(os.Environ(), "CGO_ENABLED=0"), t.Output()
	output, err := list.Output()
	must(t, err)
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

func load(t *testing.T, paths ...string) (packages []*types.Package) {
	// Go reuses a test's result until something changes that the test itself has looked at.
	must(t, fs.WalkDir(os.DirFS(root), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && path != "." && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		return err
	}))
	compiled := map[string]string{}
	for _, line := range goList(t, "{{.ImportPath}}={{.Export}}", append([]string{"-export"}, paths...)...) {
		path, file, _ := strings.Cut(line, "=")
		compiled[path] = file
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range paths {
		p, err := loader.Import(path)
		must(t, err)
		packages = append(packages, p)
	}
	return packages
}

func exported(p *types.Package) (objects []types.Object) {
	for _, name := range p.Scope().Names() {
		if token.IsExported(name) {
			objects = append(objects, p.Scope().Lookup(name))
		}
	}
	return objects
}

// describe gives each thing that may be added a line of its own. An interface is one line, since it cannot grow.
func describe(o types.Object) []string {
	name, typ := o.Name(), o.Type()
	switch o := o.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", name, spell(typ, o.Pkg()), o.Val().ExactString())}
	case *types.Var:
		return []string{fmt.Sprintf("var %s %s", name, spell(typ, o.Pkg()))}
	case *types.Func:
		return []string{"func " + name + strings.TrimPrefix(spell(typ, o.Pkg()), "func")}
	}
	lines := []string{fmt.Sprintf("type %s %s", name, spell(typ.Underlying(), o.Pkg()))}
	if s, ok := typ.Underlying().(*types.Struct); ok {
		lines = append([]string{"type " + name + " struct"}, fields(name, s, o.Pkg())...)
	}
	onValues := types.NewMethodSet(typ)
	for m := range types.NewMethodSet(types.NewPointer(typ)).Methods() {
		receiver := name
		if onValues.Lookup(m.Obj().Pkg(), m.Obj().Name()) == nil {
			receiver = "*" + name
		}
		if m.Obj().Exported() {
			lines = append(lines, fmt.Sprintf("method (%s) %s%s", receiver, m.Obj().Name(), strings.TrimPrefix(spell(m.Type(), o.Pkg()), "func")))
		}
	}
	return lines
}

// fields includes those that an embedded struct brings.
func fields(owner string, s *types.Struct, home *types.Package) (lines []string) {
	for f := range s.Fields() {
		if f.Exported() {
			lines = append(lines, fmt.Sprintf("field %s.%s %s", owner, f.Name(), spell(f.Type(), home)))
		}
		inner := f.Type()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem()
		}
		if embedded, ok := inner.Underlying().(*types.Struct); ok && f.Embedded() {
			lines = append(lines, fields(owner, embedded, home)...)
		}
	}
	return lines
}

func spell(typ types.Type, home *types.Package) string {
	if f, ok := typ.(*types.Signature); ok && f.TypeParams() == nil {
		typ = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(typ, func(p *types.Package) string {
		if p == home {
			return ""
		}
		return p.Name()
	})
}

// unnamed drops the names of parameters, which no caller depends on.
func unnamed(list *types.Tuple) *types.Tuple {
	var bare []*types.Var
	for v := range list.Variables() {
		bare = append(bare, types.NewParam(token.NoPos, nil, "", v.Type()))
	}
	return types.NewTuple(bare...)
}
