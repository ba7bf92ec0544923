# llama-server from conda-forge, with SmolLM2-135M-Instruct (Hugging Face, Apache-2.0).
# The model tests the integration only, not the quality of answers.
llama=$OTTO_PARTS/llama
if [ ! -x "$llama/bin/llama-server" ] && ! .ci/conda-create "$llama" 'llama.cpp=*=cpu*'; then
    echo "Without conda-forge, put a build of llama-server and llama-quantize in $llama/bin." >&2
    exit 1
fi

# The model's own chat template drops tools, so the GGUF file gets a replacement.
gguf=$OTTO_PARTS/smollm2-$(cat .ci/parts/{to_gguf.py,llama-tools.jinja} | cksum | cut -d' ' -f1).gguf
if [ ! -f "$gguf" ]; then
    create_venv gguf huggingface_hub gguf numpy
    "$OTTO_PARTS/gguf/bin/python" .ci/parts/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct \
        .ci/parts/llama-tools.jinja "$RUN_DIRECTORY/f16.gguf"
    "$llama/bin/llama-quantize" "$RUN_DIRECTORY/f16.gguf" "$RUN_DIRECTORY/q8.gguf" Q8_0 >/dev/null 2>&1
    mv "$RUN_DIRECTORY/q8.gguf" "$gguf"
fi

port=$(find_free_port)
start_server llama "$llama/bin/llama-server" --model "$gguf" --host 127.0.0.1 --port "$port" --jinja --offline \
    --ctx-size 2048 --parallel 1 --threads 1 --temp 0 --predict 48
wait_until llama python3 -c "import http.client as h; c = h.HTTPConnection('127.0.0.1', $port); c.request('GET', '/health'); assert c.getresponse().status == 200"
export OTTO_TEST_LLAMA_URL=http://127.0.0.1:$port/v1 OTTO_TEST_LLAMA_BIN=$llama/bin OTTO_TEST_GGUF=$gguf
