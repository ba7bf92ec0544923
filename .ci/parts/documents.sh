# LibreOffice, to open what Otto writes and make what it reads; tesseract and poppler, for scans.
install_debian_packages libreoffice-writer libreoffice-calc libreoffice-impress fonts-dejavu-core \
    tesseract-ocr tesseract-ocr-eng poppler-utils
