"""An ordinary OpenCV program, which knows nothing of vjdetect. docs/opencv.md moves it over."""

import cv2

faces = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")
eyes = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_eye.xml")

picture = cv2.imread("datasets/astronaut.jpg")
for x, y, width, height in faces.detectMultiScale(picture, 1.1, 5):
    found = sorted(eyes.detectMultiScale(picture[y : y + height, x : x + width], 1.1, 5), key=sum)
    print("face", x, y, width, height)
    cv2.rectangle(picture, (x, y, width, height), (0, 160, 230), 2)
    for left, top, side, _ in found:
        print("eye", x + left, y + top, side, side)
        cv2.rectangle(picture, (x + left, y + top, side, side), (230, 180, 90), 2)
cv2.imwrite("found.jpg", picture[:240, 64:384])
