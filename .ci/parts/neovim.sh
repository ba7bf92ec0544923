# Neovim, for the bindings in docs/editors.md.
install_debian_packages neovim
OTTO_TEST_NVIM=$(command -v nvim)
export OTTO_TEST_NVIM
